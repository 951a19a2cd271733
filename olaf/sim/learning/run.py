"""Trains an experiment in virtual time, until each job reaches its target or a limit."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from olaf.experiments.preparation import prepare
from olaf.sim.cadence import cadences
from olaf.sim.learning.job import SimulatedJob
from olaf.sim.learning.server_host import ServerHost
from olaf.sim.network import Network
from olaf.sim.planning import simulated_plan
from olaf.sim.recorder import Recorder
from olaf.sim.results import SimResult
from olaf.sim.summary import summarise
from olaf_core.errors import InputError
from olaf_core.experiment import Experiment
from olaf_core.wire.layouts import Message

_CHECK_EVERY_US = 100_000


def simulate_learning(
    experiment: Experiment,
    *,
    program: Path | None = None,
    trace: bool = False,
    watch: Callable[[float], None] | None = None,
) -> SimResult:
    for settings in experiment.jobs:
        if settings.generators:
            raise InputError(
                f"the simulator has no generators; set generators = 0 for '{settings.label}', "
                "or use `olaf train`"
            )
    experiment, models = prepare(experiment)
    plan = simulated_plan(experiment, [model.shape for model in models], program)
    network, timings = Network(plan), cadences(plan)
    recorder = Recorder(network) if trace else None
    end_us = math.ceil(1000 * experiment.sim.duration) if experiment.sim.duration else math.inf
    with ExitStack() as stack:
        jobs = [
            SimulatedJob(network, plan, ServerHost(network, job, model), timings, stack)
            for job, model in zip(plan.jobs, models, strict=True)
        ]
        if recorder:
            _record(network, recorder, jobs)
        while not all(job.outcome for job in jobs):
            network.run(int(min(network.now_us + _CHECK_EVERY_US, end_us)))
            for job in jobs:
                job.check_limits()
            if watch:
                watch(min(job.share_done for job in jobs))
    if recorder:
        _sample(recorder, jobs)
    return summarise(
        network,
        [job.server.server.status(network.now_us) for job in jobs],
        [job.outcome for job in jobs if job.outcome],
        recorder.trace() if recorder else None,
    )


def _record(network: Network, recorder: Recorder, jobs: list[SimulatedJob]) -> None:
    def note(job: int, segment: Message) -> None:
        recorder.applied(job, segment.cluster, segment.shard, segment.generated_us, network.now_us)

    def keep_sampling() -> None:
        _sample(recorder, jobs)
        network.at(max(math.ceil(recorder.due_us), network.now_us + 1), keep_sampling)

    for job in jobs:
        job.server.on_applied = partial(note, job.server.job.number)
    network.at(math.ceil(recorder.due_us), keep_sampling)


def _sample(recorder: Recorder, jobs: list[SimulatedJob]) -> None:
    recorder.sample({job.server.job.settings.label: job.progress() for job in jobs})
