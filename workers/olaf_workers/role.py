"""The worker as a process: learns from the newest model, and offers what it learnt."""

import faulthandler
import logging
import time
from contextlib import closing
from threading import Event

from olaf_core.plan import Plan, WorkerPlan
from olaf_workers.client import Client
from olaf_workers.learning import make_learner

log = logging.getLogger(__name__)


class Watchdog:
    """Ends the process with the traceback of an env that hangs, even one stuck in native code."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._fed_s = -timeout_s

    def feed(self) -> None:
        if time.monotonic() - self._fed_s > self._timeout_s / 10:  # Each call starts a thread.
            self._fed_s = time.monotonic()
            faulthandler.dump_traceback_later(1.1 * self._timeout_s, exit=True)

    def close(self) -> None:
        faulthandler.cancel_dump_traceback_later()


def run_worker(plan: Plan, worker: WorkerPlan, stop: Event) -> None:
    job = plan.experiment.jobs[worker.job - 1]
    with (
        Client(plan, worker) as client,
        closing(make_learner(job, client.seed)) as learner,
        closing(Watchdog(job.hang_timeout / 1000)) as watchdog,
    ):
        if client.wait_for_model(stop):
            log.info("joined cluster %d as worker %d", worker.cluster, client.number)
        while client.wait_for_model(stop):
            model = client.model()
            watchdog.feed()
            lesson = learner.learn(model)
            client.record(
                env_steps=lesson.env_steps,
                episodes=lesson.episodes,
                loss=lesson.loss,
                moments=lesson.moments,
            )
            client.send(lesson.update, reward=lesson.reward, plain=lesson.plain)
