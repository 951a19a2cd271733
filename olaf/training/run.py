"""Trains an experiment: starts its roles, follows them until every job is done, and sums up."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path
from typing import Protocol

from olaf.importable import check_importable
from olaf.launch.launcher import Launcher, LocalLauncher
from olaf.launch.processes import Processes
from olaf.preparation import ensure_checkpoint, prepare
from olaf.run_folder import RunFolder
from olaf.training.results import Progress, Summary, summarise
from olaf.training.tensorboard import EventFiles
from olaf.training.watch import Watch
from olaf_controller.schema import check_program
from olaf_core.errors import InputError
from olaf_core.experiment import Experiment, to_toml
from olaf_core.model import Model
from olaf_core.plan import Plan, make_plan
from olaf_core.program import Program

Callback = Callable[[Progress], bool | None]

_CHECK_EVERY_S = 0.1
_PROGRESS_EVERY_S = 1.0
log = logging.getLogger(__name__)


class Roles(Protocol):
    """What a run needs of its roles, whoever started them."""

    def check(self) -> None: ...

    def stop_workers(self, job: int) -> None: ...


def train(
    experiment: Experiment,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    program: str | Path | None = None,
    callbacks: Iterable[Callback] = (),
) -> Summary:
    """Trains on this machine until each job reaches its target or its `max_steps`.

    Callbacks are called about once a second; one that returns False ends the run, and one that
    is a context manager is entered for as long as the run lasts. However the run ends, its
    checkpoints are saved and no process is left.
    """
    if not isinstance(experiment, Experiment):
        raise InputError("give an experiment, as in olaf.train(olaf.configure('CartPole-v1'))")
    run = Run(Path(out) if out else None, resume, Path(program) if program else None, [*callbacks])
    try:
        return run.train(experiment, LocalLauncher())
    except KeyboardInterrupt as interrupt:
        if run.summary:
            interrupt.add_note(f"Go on with out={str(run.summary.folder)!r}, resume=True")
        raise


class Run:
    def __init__(
        self, out: Path | None, resume: bool, program: Path | None, callbacks: Sequence[Callback]
    ) -> None:
        if resume and out is None:
            raise InputError("--resume needs the run's folder; give it as --out")
        self._started_s = time.monotonic()
        self._out = out
        self._resume = resume
        self._program = Program.at(program).json if program else None
        self._callbacks = callbacks
        self._last: Progress | None = None
        self._done_s: dict[str, float] = {}
        self.summary: Summary | None = None
        """Set even if the run is interrupted, once its roles have been heard."""

    def train(self, experiment: Experiment, launcher: Launcher) -> Summary:
        for job in experiment.jobs:
            check_importable(job)
        with ExitStack() as stack:
            plan, folder = self.lay_out(experiment, launcher, stack)
            processes = stack.enter_context(closing(Processes(folder.log)))
            for role in launcher.roles(plan, folder.plan):
                processes.start(role)
            return self.judge(plan, folder, processes, stack)

    def judge(self, plan: Plan, folder: RunFolder, roles: Roles, stack: ExitStack) -> Summary:
        """Follows roles that have been started until every job is done, and sums up."""
        for callback in self._callbacks:
            if isinstance(callback, AbstractContextManager):
                stack.enter_context(callback)
        watch = Watch(plan, folder, self._started_s, stack)
        try:
            self._follow(watch, roles, folder)
            rewards = {label: judge.verdict() for label, judge in watch.judges.items()}
        except BaseException:
            if self._last:
                self._sum_up(self._last, {}, folder)
            raise
        return self._sum_up(watch.progress(), rewards, folder)

    def lay_out(
        self, experiment: Experiment, launcher: Launcher, stack: ExitStack
    ) -> tuple[Plan, RunFolder]:
        return self.lay_out_models(*prepare(experiment), launcher, stack)

    def lay_out_models(
        self, experiment: Experiment, models: list[Model], launcher: Launcher, stack: ExitStack
    ) -> tuple[Plan, RunFolder]:
        """Nothing is written until everything has been checked."""
        sites = launcher.sites(experiment, stack)
        plan = make_plan(experiment, [model.shape for model in models], sites, self._program)
        check_program(plan)
        if experiment.queue.mode == "olaf" and plan.capacity < plan.demand / 4:
            log.warning(
                "%d slots are far fewer than clusters x shards (%d), so little will merge",
                plan.capacity,
                plan.demand,
            )
        if self._resume and self._out:
            folder = RunFolder.existing(self._out)
        else:
            folder = RunFolder.create(self._out, experiment)
        stack.enter_context(folder.locked())
        for job, model in zip(experiment.jobs, models, strict=True):
            ensure_checkpoint(folder, job, model)
        folder.config.write_text(to_toml(experiment), encoding="utf-8")
        plan.save(folder.plan)
        return plan, folder

    def _follow(self, watch: Watch, roles: Roles, folder: RunFolder) -> None:
        callbacks: list[Callback] = [EventFiles(folder.tensorboard), *self._callbacks]
        progress_due_s = 0.0
        while running := watch.judges.keys() - self._done_s.keys():
            time.sleep(_CHECK_EVERY_S)
            roles.check()
            for judge in watch.judges.values():
                judge.check()
            try:
                if time.monotonic() < progress_due_s and not watch.is_any_job_done():
                    continue
                self._last = progress = watch.progress()
            except ConnectionError:
                continue  # A role is still starting; if it has died, the next check names it.
            progress_due_s = time.monotonic() + _PROGRESS_EVERY_S
            with folder.metrics.open("a", encoding="utf-8") as metrics:
                print(progress.model_dump_json(), file=metrics)
            goes_on = False not in [callback(progress) for callback in callbacks]
            for number, (label, job) in enumerate(progress.jobs.items(), 1):
                if label in running and (job.is_done or not goes_on):
                    self._done_s[label] = progress.seconds
                    watch.freeze(label, progress)
                    roles.stop_workers(number)

    def _sum_up(
        self, last: Progress, rewards: dict[str, float | None], folder: RunFolder
    ) -> Summary:
        self.summary = summarise(last, rewards, self._done_s, folder.path)
        folder.summary.write_text(self.summary.model_dump_json(indent=2) + "\n", encoding="utf-8")
        return self.summary
