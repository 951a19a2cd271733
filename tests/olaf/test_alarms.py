"""What a run says of the faults that its servers report."""

from types import SimpleNamespace

import pytest

from olaf.training.alarms import FaultAlarm
from olaf_core.errors import RunError
from olaf_core.status import ShutOut


def progress(seconds, **figures):
    job = {"shut_out": (), "checkpoint_fault": None, "workers": (), "is_done": False} | figures
    return SimpleNamespace(seconds=seconds, jobs={"pole": SimpleNamespace(**job)})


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
