import pytest

from olaf.cli.changes import changes_of
from olaf_core.errors import InputError
from olaf_core.experiment.files import validate


def experiment_with(setting):
    [(flag, job)] = changes_of({"env": None, "settings": [setting]}, {}).items()
    return validate({"jobs": [job]}, flag)


@pytest.mark.parametrize(
    "setting",
    [
        "server.store=s3://key:hunter2@models/run",
        "server.store=s3://models/run?secret=hunter2",
        "buffer.url=redis://:hunter2@127.0.0.1",
    ],
)
def test_an_address_with_a_password_never_gets_into_an_experiment_or_a_message(setting):
    with pytest.raises(InputError, match="saved with the run") as refusal:
        experiment_with(setting)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("store", ["s3://models/run", "/home/me@work/store"])
def test_a_plain_store_is_accepted(store):
    assert experiment_with(f"server.store={store}").jobs[0].server.store == store
