"""Roles that are killed, frozen or late."""

import os
import random
import signal
import time

import pytest

from tests.faults.runs import HeldRun

ROLES = ("worker2", "server", "switch", "controller")


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2))])
def test_each_role_is_killed_at_a_random_moment_and_then_a_worker_joins_late(tmp_path, seed):
    rng = random.Random(seed)
    with HeldRun(tmp_path, seed=seed, clusters=2, workers=1) as run:
        run.start().expect_training([1, 2])
        for role in rng.sample(ROLES, len(ROLES)):
            time.sleep(rng.uniform(0, 0.5))
            run.kill(role)
            run.expect_training([1, 2])
            run.expect_updates_applied()
        run.role("worker", "--cluster=2")  # Which only a live controller can admit.
        run.expect_training([1, 2, 3])
        run.finish()
    assert run.said.count("was killed by SIGKILL; starting it again") == len(ROLES)


@pytest.mark.slow
def test_frozen_workers_are_forgotten_and_get_back_in_though_a_number_has_gone_to_another(tmp_path):
    with HeldRun(tmp_path) as run:
        run.start().expect_training()
        guest = run.role("worker", "--cluster=1")
        run.expect_training([5])
        frozen = [guest.pid, run.pids()["worker1"]]
        for pid in frozen:
            os.kill(pid, signal.SIGSTOP)
        run.until(lambda: sorted(run.roster()) == [2, 3, 4], "the frozen to be forgotten")
        run.until(lambda: run.admitted() == [1, 2, 3, 4], "the guest to leave the switch")
        gone = {worker.number: worker for worker in run.status().workers if worker.has_left}
        assert list(gone) == [1, 5]

        run.role("worker", "--cluster=2")
        run.until(lambda: run.status().workers[-1].cluster == 2, "a newcomer to take the number")
        for pid in frozen:
            os.kill(pid, signal.SIGCONT)
        status = run.expect_training(range(1, 7))
        assert [(w.number, w.cluster) for w in status.workers[4:]] == [(5, 2), (6, 1)]
        assert status.env_steps == gone[5].env_steps + sum(w.env_steps for w in status.workers)
        run.finish()
