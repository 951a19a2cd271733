"""Which roles a plan has, which of them come back, and what a run's figures make of that."""

import sys
from collections import Counter
from contextlib import ExitStack

import pytest

from olaf import RunError, configure
from olaf.launch.launcher import LocalLauncher
from olaf.launch.processes import start_processes
from olaf.launch.restarts import MAX_RESTARTS, Restarts
from olaf.launch.role import Role
from olaf.training.running_totals import RunningTotals
from olaf_controller.counters import with_sums
from olaf_core.model import ModelShape
from olaf_core.plan import make_plan


def supervise(role, folder):
    with ExitStack() as stack:
        processes = start_processes([role], lambda name: folder / name, stack)
        while True:
            processes.check()


@pytest.mark.parametrize(
    ("kind", "ending", "starts", "fate"),
    [
        ("worker", "kill -KILL $$", 1 + MAX_RESTARTS, "was killed by SIGKILL"),
        ("worker", "exit 0", 1 + MAX_RESTARTS, "was stopped"),
        ("other", "exit 0", 1, "was stopped"),
        ("other", "kill -KILL $$", 1, "was killed by SIGKILL"),
        pytest.param(
            *("other", "kill -40 $$", 1, "was killed by signal 40"),
            marks=pytest.mark.skipif(sys.platform != "linux", reason="no real-time signals"),
        ),
        ("worker", "exit 1", 1, "failed"),
    ],
)
def test_a_role_that_keeps_dying_ends_the_run_with_its_log(tmp_path, kind, ending, starts, fate):
    role = Role("w", "a role", ["sh", "-c", f"echo started; {ending}"], kind=kind)
    with pytest.raises(RunError, match=f"a role {fate}; its log is .*\nstarted$"):
        supervise(role, tmp_path)
    assert (tmp_path / "w").read_text().count("started") == starts


def test_a_role_that_is_killed_once_an_hour_always_comes_back():
    restarts, role = Restarts(), Role("w", "a role", [], kind="worker")
    assert all(restarts.grant(role, "was killed", 3600.0 * hour) for hour in range(24))


def test_generators_and_their_buffer_work_for_their_job(tmp_path):
    experiment, launcher = configure("CartPole-v1", generators=2), LocalLauncher()
    with ExitStack() as stack:
        plan = make_plan(experiment, [ModelShape(10, 0)], launcher.sites(experiment, stack))
    roles = launcher.roles(plan, tmp_path / "plan.json")
    kinds = Counter(role.kind for role in roles if role.works_for == 1)
    assert kinds == {"buffer": 1, "generator": 2, "worker": len(plan.workers)}
    assert len({role.name for role in roles}) == len(roles)


def test_counters_go_on_from_where_a_restarted_switch_left_them():
    totals = RunningTotals()
    totals.including({1: Counter(received=5, appended=5, departed=5)})
    totals.including({1: Counter(received=10, appended=7, merged=3, departed=5)})
    counts = with_sums(totals.including({1: Counter(received=1, appended=1)})[1])
    assert [counts[name] for name in ("received", "merged", "expired", "waiting")] == [11, 3, 2, 1]
