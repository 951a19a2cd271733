"""What a server does when it cannot save, and what a run says of its faults."""

from types import SimpleNamespace

import pytest

from olaf.training.alarms import FaultAlarm
from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import RunError
from olaf_core.files import drop_partial_line
from olaf_core.model import ModelShape
from olaf_core.status import ShutOut
from olaf_ps.saving import Saver
from tests.planned import random_model

CHECKPOINT = Checkpoint.initial(random_model(ModelShape(10)))


def progress(seconds, **figures):
    job = {"shut_out": (), "checkpoint_fault": None, "workers": (), "is_done": False} | figures
    return SimpleNamespace(seconds=seconds, jobs={"pole": SimpleNamespace(**job)})


def test_a_server_outlasts_a_checkpoint_that_fails_but_says_so_if_its_last_does(tmp_path):
    (tmp_path / "taken").touch()
    saver = Saver(tmp_path / "taken" / "last.safetensors")
    for _ in range(2):
        saver.save(CHECKPOINT)
    assert saver.fault.startswith(f"cannot write {tmp_path}")
    with pytest.raises(RunError, match="--resume goes on"):
        saver.close()


def test_half_a_line_is_cut_off(tmp_path):
    (tmp_path / "lines").write_text('{"a": 1}\n{"a"')
    drop_partial_line(tmp_path / "lines")
    assert (tmp_path / "lines").read_text() == '{"a": 1}\n'


def test_each_fault_is_told_once_and_a_run_with_no_worker_left_ends(caplog):
    alarm, rogue = FaultAlarm(), ShutOut(number=2, cluster=1, address="a:1", reason="huge updates")
    faults = {"shut_out": (rogue,), "checkpoint_fault": "cannot write it"}
    for seconds, has_left in [(0, False), (100, False), (101, True), (160, True)]:
        alarm(progress(seconds, **faults, workers=[SimpleNamespace(has_left=has_left)]))
    assert caplog.messages == [
        "pole: worker 2 of cluster 1 at a:1 is shut out for sending huge updates",
        "pole: cannot write it; the last complete checkpoint stays",
    ]
    with pytest.raises(RunError, match="all its workers are shut out"):
        alarm(progress(162, **faults))
