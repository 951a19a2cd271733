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
    # The job's end may find the generator paused in a `put`, which closing the buffer ends.
    with (
        open_buffer(job) as buffer,
        Following(job, buffer.close) as following,
        ExitStack() as stack,
    ):
        watchdog = stack.enter_context(Watchdog(settings))
        with watchdog.guard():
            player = stack.enter_context(closing(Player(settings, seed, number)))
        stack.enter_context(health.ready_if(following.is_current, "the model does not come"))
        stack.enter_context(health.ready_if(buffer.is_up, "the buffer does not answer"))
        while not (following.newest() or following.failure or stop.wait(_FIRST_MODEL_POLL_S)):
            pass
        log.info("playing %d envs of %s", settings.ppo.envs, settings.env)
        while not (stop.is_set() or following.failure) and (version := following.newest()):
            with watchdog.guard():
                bundle = player.play(version)
            if buffer.put(bundle, stop):
                metrics.record_generated(bundle.steps, bundle.trajectories)
        if following.failure and not stop.is_set():
            raise following.failure
