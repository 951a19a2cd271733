"""What a server does when it cannot write a checkpoint."""

import pytest

from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import RunError
from olaf_core.model import ModelShape
from olaf_ps.saving import Saver
from tests.planned import random_model

CHECKPOINT = Checkpoint.initial(random_model(ModelShape(10)))


@pytest.fixture
def path(tmp_path):
    """A file is in the way of its folder."""
    (tmp_path / "taken").touch()
    return tmp_path / "taken" / "last.safetensors"


def test_a_server_outlasts_a_checkpoint_that_fails_but_says_so_if_its_last_does(path):
    saver = Saver(path)
    for _ in range(2):
        saver.save(CHECKPOINT)
    assert saver.fault.startswith(f"cannot write {path}")
    with pytest.raises(RunError, match="--resume goes on"):
        saver.close()


def test_a_checkpoint_that_is_written_clears_the_fault(path):
    saver = Saver(path)
    for _ in range(2):
        saver.save(CHECKPOINT)
    assert saver.fault
    path.parent.unlink()
    saver.save(CHECKPOINT)
    saver.close()
    assert saver.fault is None
    assert (Checkpoint.load(path).weights == CHECKPOINT.weights).all()
