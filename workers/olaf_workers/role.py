"""The worker as a process: learns from the newest model, and offers what it learnt."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from threading import Event

from olaf_core import health, metrics
from olaf_core.clock import now_us
from olaf_core.experiment import Job
from olaf_core.plan import JobPlan, Plan, WorkerPlan
from olaf_core.wire.serial import ahead
from olaf_workers.client import Client
from olaf_workers.devices import usable_device
from olaf_workers.experience import open_buffer
from olaf_workers.learning import Lesson, make_learner
from olaf_workers.offpolicy.learner import OffPolicyLearner
from olaf_workers.offpolicy.prefetch import Fetched, Prefetcher
from olaf_workers.watchdog import watchdog

log = logging.getLogger(__name__)
_POLL_S = 0.1


def run_worker(plan: Plan, worker: WorkerPlan, stop: Event) -> None:
    job = plan.jobs[worker.job - 1]
    work = _learn_from_generators if job.settings.generators else _play_and_learn
    with Client(plan, worker) as client:
        work(job, worker, client, stop)


def _play_and_learn(job: JobPlan, worker: WorkerPlan, client: Client, stop: Event) -> None:
    settings, device = job.settings, usable_device(job.settings.device)
    with watchdog(settings):
        learner = make_learner(settings, client.seed, device)
    with closing(learner), health.ready_if(client._is_current, "the model does not come"):
        _join(worker, client, stop)
        while client.wait_for_model(stop):
            _offer(settings, client, partial(learner.learn, client.model()))


def _learn_from_generators(job: JobPlan, worker: WorkerPlan, client: Client, stop: Event) -> None:
    settings, device = job.settings, usable_device(job.settings.device)
    with watchdog(settings):
        learner = OffPolicyLearner(settings, client.seed, device)
    buffer = open_buffer(job)
    with (
        Prefetcher(settings, buffer, lambda: client._source) as batches,
        health.ready_if(client._is_current, "the model does not come"),
        health.ready_if(buffer.is_up, "the buffer does not answer"),
    ):
        if _join(worker, client, stop):
            client.model()  # The first request to the buffer names its version.
        while not stop.is_set():
            fetched = batches.next(_POLL_S)
            if not client.wait_for_model(stop):
                break
            model = client.model()  # Even with no batch, since this is where the job's end shows.
            if fetched:
                _record_lateness(fetched, version=client._source[1])
                _offer(settings, client, partial(learner.learn, model, fetched.trajectories))
                batches.acknowledge(fetched)


def _join(worker: WorkerPlan, client: Client, stop: Event) -> bool:
    if has_joined := client.wait_for_model(stop):
        log.info("joined cluster %d as worker %d", worker.cluster, client.number)
    return has_joined


def _offer(job: Job, client: Client, learn: Callable[[], Lesson]) -> None:
    began_s = time.perf_counter()
    with watchdog(job):
        lesson = learn()
    metrics.record_lesson(lesson.env_steps, lesson.loss, time.perf_counter() - began_s)
    client.record(
        env_steps=lesson.env_steps,
        episodes=lesson.episodes,
        loss=lesson.loss,
        moments=lesson.moments,
    )
    client.send(lesson.update, reward=lesson.reward, plain=lesson.plain)


def _record_lateness(fetched: Fetched, version: int) -> None:
    """A restarted server may have gone back, to before the version that played a trajectory."""
    lags = (
        max(ahead(version, batch.version), 0)
        for batch in fetched.delivery.batches
        for _ in range(batch.trajectories)
    )
    metrics.record_batch((now_us() - fetched.trajectories.ended_us).clip(0) / 1e6, lags)
