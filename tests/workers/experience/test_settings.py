from threading import Event

import pytest

from olaf_core.errors import InputError
from olaf_workers.experience import open_buffer
from olaf_workers.experience.role import run_buffer
from tests.planned import plan_of
from tests.workers.experience.samples import job_with

URL = "redis://127.0.0.1:1"


@pytest.mark.parametrize(
    "url",
    ["redis://:horse@host", "rediss://me:horse@host:1/0", "redis://host?password=horse", "horse"],
)
def test_a_url_with_a_password_is_refused_and_not_repeated(url):
    with pytest.raises(InputError, match=r"buffer\.url") as refusal:
        job_with(url=url)
    assert "horse" not in str(refusal.value)


@pytest.mark.parametrize("url", ["http://host", "redis://", "redis://host:70000", "redis://h:1/x"])
def test_another_kind_of_url_is_shown_an_example(url):
    with pytest.raises(InputError, match="write it like redis://"):
        job_with(url=url)


def test_only_a_job_with_generators_and_no_redis_has_a_site_for_its_buffer():
    assert job_with().site.buffer.startswith("127.0.0.1:")
    assert job_with(url=URL).site.buffer is None
    with pytest.raises(InputError, match="needs no buffer role"):
        run_buffer(job_with(url=URL), Event())
    with pytest.raises(InputError, match="give the job generators"):
        open_buffer(plan_of().jobs[0])


def test_a_missing_client_gets_the_command_that_installs_it(monkeypatch):
    monkeypatch.setattr("olaf_workers.experience.buffer.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"pip install 'olaf-rl\[redis\]'"):
        open_buffer(job_with(url=URL))
