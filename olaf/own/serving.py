"""Runs the switch, the controller and the server for a module, while the caller trains it."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from torch import nn

from olaf.experiments.configuration import configure
from olaf.launch.launcher import LocalLauncher, Roles
from olaf.own.parameters import Parameters
from olaf.own.stored import served_folder
from olaf.stored.run_folder import RunFolder
from olaf.training.layout import Layout
from olaf.training.results import Summary
from olaf.training.run import Callback, Run
from olaf_core.errors import InputError
from olaf_core.experiment import Experiment
from olaf_core.experiment.job import ClusterSettings
from olaf_core.model import Model
from olaf_core.plan import Plan
from olaf_workers.rules import find_rule

_BUILT_IN_KEYS = (
    *("env", "env_args", "wrappers", "model", "ppo", "workers", "eval_episodes"),
    *("generators", "generation", "buffer", "device"),
)


class Serving:
    """A run that `olaf.serve` keeps going."""

    def __init__(self, folder: Path, summary: Future[Summary]) -> None:
        self.folder = folder
        """What `olaf.join` and `olaf.load` take."""
        self._summary = summary

    def wait(self) -> Summary:
        """Blocks until the run is over. After the `with` block, it already is."""
        return self._summary.result()


@contextmanager
def serve(
    module: nn.Module,
    *,
    config: str | Path | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    program: str | Path | None = None,
    callbacks: Iterable[Callback] = (),
    **settings: Any,
) -> Iterator[Serving]:
    """Serves `module`'s weights to the workers that `olaf.join` makes.

    `config` and `settings` are as in `olaf.configure`, and the rest as in `olaf.train`. The run
    ends at `target_reward`, at `max_steps`, or with the `with` block, and leaves no process.
    """
    parameters, leaving, abandoned = Parameters(module), Event(), Event()
    experiment = _experiment(type(module).__name__, config, settings)
    run = Run([*callbacks, lambda _: not leaving.is_set()])
    if resume and out:
        parameters.adopt_layout(served_folder(out).module)
    with ThreadPoolExecutor(1, "olaf-run") as thread, ExitStack() as stack:
        first = _first_model(parameters)
        plan, folder = Layout(out, resume, program).write(
            experiment, [first], LocalLauncher(), stack
        )
        parameters.save_layout(folder.module)
        summary = thread.submit(_follow, run, plan, folder, abandoned, stack.pop_all())
        try:
            yield Serving(folder.path, summary)
        except BaseException:
            abandoned.set()
            raise
        leaving.set()
    summary.result()


def _experiment(name: str, config: str | Path | None, settings: dict[str, Any]) -> Experiment:
    """One job, in one cluster unless it says otherwise, whose workers all join by themselves."""
    for key in settings.keys() & _BUILT_IN_KEYS:
        raise InputError(f"`{key}` sets up the built-in PPO, not your own loop; leave it out")
    experiment = configure(config=config, **settings | {"algorithm": "own"})
    job, *others = experiment.jobs
    if others:
        raise InputError(f"olaf.serve runs one job, not {1 + len(others)}; leave out the rest")
    find_rule(job.send.rule)
    clusters = job.clusters if "clusters" in job.model_fields_set else (ClusterSettings(),)
    changes = {
        "name": job.name or re.sub(r"\W", "_", name),
        "clusters": tuple(cluster.model_copy(update={"workers": 0}) for cluster in clusters),
    }
    return experiment.model_copy(update={"jobs": (job.model_copy(update=changes),)})


def _first_model(parameters: Parameters) -> Model:
    weights, no_statistics = parameters.weights(), np.empty(0, np.float32)
    if not np.isfinite(weights).all():
        raise InputError("some of the module's weights are NaN or infinite; initialise them")
    return Model(weights, no_statistics, no_statistics)


def _follow(run: Run, plan: Plan, folder: RunFolder, abandoned: Event, stack: ExitStack) -> Summary:
    with stack:
        processes = LocalLauncher().start(plan, folder, stack)
        return run.follow(plan, folder, _Roles(processes, abandoned), stack)


class _Roles:
    """Passes an exception in the caller's `with` block on to the run's thread."""

    def __init__(self, processes: Roles, abandoned: Event) -> None:
        self._processes = processes
        self._abandoned = abandoned

    def check(self) -> None:
        if self._abandoned.is_set():
            raise KeyboardInterrupt
        self._processes.check()

    def stop_workers(self, job: int) -> None:
        """They stop by themselves, when their server says that the job is done."""
