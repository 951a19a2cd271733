"""The worker as a process: learns from the newest model, and offers what it learnt."""

import faulthandler
import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from threading import Event

from olaf_core.experiment import Job
from olaf_core.plan import Plan, WorkerPlan
from olaf_workers.client import Client
from olaf_workers.learning import make_learner

log = logging.getLogger(__name__)


@contextmanager
def watchdog(job: Job) -> Iterator[None]:
    """Ends the process with the traceback of an env that hangs, even one stuck in native code."""
    faulthandler.dump_traceback_later(job.hang_timeout / 1000, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def run_worker(plan: Plan, worker: WorkerPlan, stop: Event) -> None:
    job = plan.experiment.jobs[worker.job - 1]
    with Client(plan, worker) as client, ExitStack() as stack:
        with watchdog(job):
            learner = stack.enter_context(closing(make_learner(job, client.seed)))
        if client.wait_for_model(stop):
            log.info("joined cluster %d as worker %d", worker.cluster, client.number)
        while client.wait_for_model(stop):
            model = client.model()
            with watchdog(job):
                lesson = learner.learn(model)
            client.record(
                env_steps=lesson.env_steps,
                episodes=lesson.episodes,
                loss=lesson.loss,
                moments=lesson.moments,
            )
            client.send(lesson.update, reward=lesson.reward, plain=lesson.plain)
