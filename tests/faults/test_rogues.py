"""Workers that send what they should not, beside a run's honest ones."""

import math
from collections import Counter
from contextlib import ExitStack, suppress
from threading import Event, Thread

import numpy as np
import pytest

from olaf_core.errors import InputError, RunError, ShutOutError
from olaf_core.model import ModelShape, Moments
from olaf_workers.client import Client
from tests.faults.proxy import Segments
from tests.faults.runs import HeldRun, detoured

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def guest(plan, stack):
    client = stack.enter_context(Client(plan, plan.further_worker(None, 1)))
    return client, client.model()


def test_absurd_workers_are_named_and_shut_out_at_the_switch(tmp_path):
    with HeldRun(tmp_path, held={"scaled": [2], "factor": 1e12}) as run, ExitStack() as stack:
        run.start().expect_training([1, 3, 4])
        (huge, model), (nan, _) = guest(run.plan, stack), guest(run.plan, stack)
        with pytest.raises(InputError, match=r"worker 6 of cluster 1 .* NaN"):
            nan.send(model.weights * math.nan)
        nan.record(env_steps=1, moments=Moments.of(np.full((1, len(model.mean)), math.nan)))
        other = ModelShape(len(model.weights) + 1, len(model.mean))
        with pytest.raises(RunError, match="start both from the same plan"):
            guest(run.plan.model_copy(update={"shapes": (other,)}), stack)

        def all_are_named():
            with suppress(ShutOutError):
                huge.send(1e9 * huge.model().weights)
            return len(run.status().shut_out) == 4

        run.until(all_are_named, "four workers to be shut out")
        run.until(lambda: run.admitted() == [1, 3, 4], "the switch to shut them out")
        run.until(lambda: "shut this worker out" in run.folder.log("j1w2").read_text(), "its log")
        run.expect_training([1, 3, 4])
        job = run.finish()
    reasons = {worker["number"]: worker["reason"] for worker in job["server"]["shut_out"]}
    assert reasons.pop(2) in ("huge rewards", "huge statistics", "huge updates")
    assert reasons == {0: "another model's shape", 5: "huge updates", 6: "NaN statistics"}
    assert run.said.count("is shut out for sending") == 4
    assert "worker 5 of cluster 1 at 127.0.0.1:" in run.said


def test_workers_whose_rewards_are_all_huge_are_honest(tmp_path):
    with HeldRun(tmp_path, held={"scaled": [1, 2, 3, 4], "factor": 1e8}) as run:
        run.start()
        for _ in range(4):
            assert run.expect_training().reward > 1e8
        assert not run.finish()["server"]["shut_out"]


def test_a_cluster_that_floods_does_not_starve_the_other(tmp_path):
    with ExitStack() as stack:
        link, send = {"bottleneck": "4mbit"}, {"rule": "always"}
        run, detour = detoured(tmp_path, stack, topology=link, send=send)
        run.start().expect_training()
        (client, model), done = guest(run.plan, stack), Event()

        def flood():
            while not done.wait(0.01):
                client.model()
                client.send(np.zeros_like(model.weights), plain=False)

        thread = Thread(target=flood)
        thread.start()
        sent, arrived = Segments(detour.below), Segments(detour.above)
        try:
            run.until(lambda: sum(s.cluster == 2 for s in sent.passed[:]) > 300, "updates")
            run.expect_training()
        finally:
            done.set()
            thread.join()
        contributions = Counter()
        for segment in arrived.passed[:]:
            contributions[segment.cluster] += segment.contributors
        offered = sum(segment.cluster == 2 for segment in sent.passed[:])
        print(contributions, offered)
        assert contributions[1] > 3 * contributions[2]
        assert contributions[2] > 0.5 * offered  # The rest are replaced by newer ones, or wait.
        run.finish()
