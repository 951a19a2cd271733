"""The worker as a process: learns from the newest model, and offers what it learnt."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from threading import Event

from olaf_core import health, metrics
from olaf_core.errors import ShutOutError
from olaf_core.plan import JobPlan, Plan, WorkerPlan
from olaf_workers.client import Client
from olaf_workers.devices import usable_device
from olaf_workers.experience import open_buffer
from olaf_workers.learning import Lesson, make_learner
from olaf_workers.offpolicy.learner import OffPolicyLearner
from olaf_workers.offpolicy.prefetch import Prefetcher
from olaf_workers.watchdog import Watchdog

log = logging.getLogger(__name__)
_POLL_S = 0.1


def run_worker(plan: Plan, worker: WorkerPlan, stop: Event) -> None:
    job = plan.jobs[worker.job - 1]
    device = usable_device(job.settings.device)
    try:
        with Client(plan, worker) as client, Watchdog(job.settings) as watchdog:
            running = _Worker(job, worker.cluster, device, client, watchdog, stop)
            if job.settings.generators:
                running.learn_from_generators()
            else:
                running.play_and_learn()
    except ShutOutError as verdict:
        log.error("%s", verdict)
        stop.wait()  # If it ended, a launcher would end the run or start it again.


@dataclass(frozen=True)
class _Worker:
    job: JobPlan
    cluster: int
    device: str
    client: Client
    watchdog: Watchdog
    stop: Event

    def play_and_learn(self) -> None:
        client = self.client
        with self.watchdog.guard():
            learner = make_learner(self.job.settings, client.seed, self.device)
        with closing(learner), health.ready_if(client.is_ready, "the model does not come"):
            self._join()
            while client.wait_for_model(self.stop):
                self._offer(partial(learner.learn, client.model()))

    def learn_from_generators(self) -> None:
        client, settings, buffer = self.client, self.job.settings, open_buffer(self.job)
        with self.watchdog.guard():
            learner = OffPolicyLearner(settings, client.seed, self.device)
        with (
            Prefetcher(settings, learner.layout, buffer, lambda: client.source) as batches,
            health.ready_if(client.is_ready, "the model does not come"),
            health.ready_if(buffer.is_up, "the buffer does not answer"),
        ):
            if self._join():
                client.model()  # The first request to the buffer names its version.
            while not self.stop.is_set():
                fetched = batches.next(_POLL_S)
                if not client.wait_for_model(self.stop):
                    return
                model = client.model()  # Even with no batch: this is where the job's end shows.
                if fetched:
                    metrics.record_batch(fetched.ages_s(), fetched.lags(client.source[1]))
                    self._offer(partial(learner.learn, model, fetched.trajectories))
                    batches.acknowledge(fetched)

    def _join(self) -> bool:
        if has_joined := self.client.wait_for_model(self.stop):
            log.info("joined cluster %d as worker %d", self.cluster, self.client.number)
        return has_joined

    def _offer(self, learn: Callable[[], Lesson]) -> None:
        began_s = time.perf_counter()
        with self.watchdog.guard():
            lesson = learn()
        metrics.record_lesson(lesson.env_steps, lesson.loss, time.perf_counter() - began_s)
        self.client.record(
            env_steps=lesson.env_steps,
            episodes=lesson.episodes,
            loss=lesson.loss,
            moments=lesson.moments,
        )
        self.client.send(lesson.update, reward=lesson.reward, plain=lesson.plain)
