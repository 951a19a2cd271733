"""What is refused before Ray is joined or started."""

import socket
import sys

import pytest

import olaf
from tests.servers import redis_server


def refusal(tmp_path, experiment=None, **options):
    with pytest.raises(olaf.InputError) as refused:
        olaf.train(experiment or olaf.configure("CartPole-v1"), out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
    return str(refused.value)


@pytest.fixture
def closed_address():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{closed.getsockname()[1]}"


def test_a_mistyped_launcher_gets_a_suggestion(tmp_path):
    assert "did you mean 'ray'" in refusal(tmp_path, launcher="Ray")


def test_an_address_needs_the_ray_launcher(tmp_path, closed_address):
    assert "add --launcher ray" in refusal(tmp_path, address=closed_address)


def test_a_missing_ray_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "olaf-rl[ray]" in refusal(tmp_path, launcher="ray")


def test_an_address_at_which_nobody_listens_is_named(tmp_path, closed_address):
    said = refusal(tmp_path, launcher="ray", address=closed_address)
    assert said == f"no Ray answers at {closed_address}; is its head up?"


@pytest.mark.parametrize("flags", [(), ("--requirepass", "horse")])
def test_redis_is_not_taken_for_ray(tmp_path, flags):
    with redis_server(tmp_path, *flags) as url:
        said = refusal(tmp_path, launcher="ray", address=url.removeprefix("redis://"))
    assert "is Redis, not Ray" in said


@pytest.mark.parametrize("launcher", ["local", "ray"])
def test_a_run_on_this_machine_needs_its_redis(tmp_path, closed_address, launcher):
    buffer = {"url": f"redis://{closed_address}"}
    experiment = olaf.configure("CartPole-v1", generators=1, buffer=buffer)
    assert "start Redis there" in refusal(tmp_path, experiment, launcher=launcher)


def test_a_ray_that_does_not_start_gets_advice(tmp_path, monkeypatch):
    def time_out(*_, **__):
        raise TimeoutError("The current node timed out during startup. This could happen")

    monkeypatch.setattr("olaf.launch.ray.connection._connect", time_out)
    with pytest.raises(olaf.RunError, match=r"during startup; .* less busy"):
        olaf.train(olaf.configure("CartPole-v1"), out=tmp_path / "run", launcher="ray")


def test_an_address_of_another_form_gets_an_example(tmp_path, closed_address):
    assert "HOST:PORT" in refusal(tmp_path, launcher="ray", address=f"ray://{closed_address}")


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"device": "cuda:1"}, "give --device cuda"),
        ({"scaling": {"max_generators": 4}}, "starts with 0 generators"),
    ],
)
def test_settings_that_ray_cannot_keep_are_refused(tmp_path, closed_address, job, message):
    experiment = olaf.configure("CartPole-v1", **job)
    assert message in refusal(tmp_path, experiment, launcher="ray", address=closed_address)
