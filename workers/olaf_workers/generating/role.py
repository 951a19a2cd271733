"""The generator as a process: plays the newest model, and puts trajectories in the buffer."""

import logging
from contextlib import ExitStack, closing
from threading import Event

import numpy as np

from olaf_core import health, metrics
from olaf_core.errors import InputError
from olaf_core.plan import JobPlan, Plan
from olaf_workers.experience import open_buffer
from olaf_workers.generating.following import Following
from olaf_workers.generating.player import Player
from olaf_workers.watchdog import Watchdog

log = logging.getLogger(__name__)
_FIRST_MODEL_POLL_S = 0.02
_APART_FROM_WORKERS = 1


def generator_seed(experiment_seed: int, job: int, number: int) -> int:
    """Different for every generator, and the same in every run of a numbered one."""
    entropy = [experiment_seed, job, number, _APART_FROM_WORKERS] if number else None
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def run_generator(plan: Plan, job: JobPlan, number: int, stop: Event) -> None:
    """Until `stop`. Raises JobFinishedError when the job is done. Number 0 takes a random seed."""
    settings, seed = job.settings, generator_seed(plan.experiment.seed, job.number, number)
    if not settings.generators:
        raise InputError(f"the workers of '{settings.label}' play their own envs; set `generators`")
    with open_buffer(job) as buffer, Following(job) as following, ExitStack() as stack:
        watchdog = stack.enter_context(Watchdog(settings))
        with watchdog.guard():
            player = stack.enter_context(closing(Player(settings, seed, number)))
        stack.enter_context(health.ready_if(following.is_current, "the model does not come"))
        stack.enter_context(health.ready_if(buffer.is_up, "the buffer does not answer"))
        ending = _Ending(stop, following)
        while not following.newest() and not ending.wait(_FIRST_MODEL_POLL_S):
            pass
        log.info("playing %d envs of %s", settings.ppo.envs, settings.env)
        while not ending.is_set() and (version := following.newest()):
            with watchdog.guard():
                bundle = player.play(version)
            if buffer.put(bundle, ending):
                metrics.record_generated(bundle.steps, bundle.trajectories)
        if following.failure and not stop.is_set():
            raise following.failure


class _Ending(Event):
    """Set by `stop`, and by the end of the job, which may find the generator paused in a `put`."""

    def __init__(self, stop: Event, following: Following) -> None:
        super().__init__()
        self._stop = stop
        self._following = following

    def is_set(self) -> bool:
        return self._stop.is_set() or self._following.failure is not None

    def wait(self, timeout: float | None = None) -> bool:
        return self.is_set() or self._stop.wait(timeout)
