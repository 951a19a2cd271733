"""Trains an experiment: starts its roles, follows them until every job is done, and sums up."""

import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Literal

from olaf.experiments.importable import check_importable
from olaf.experiments.preparation import prepare
from olaf.launch.choice import chosen_launcher
from olaf.launch.launcher import Launcher, Roles
from olaf.stored.records import write_record
from olaf.stored.run_folder import RunFolder
from olaf.training.alarms import FaultAlarm
from olaf.training.layout import Layout
from olaf.training.outages import OutageAlarm
from olaf.training.results import Progress, Summary, summarise
from olaf.training.retuning import as_trained
from olaf.training.stalls import StallAlarm
from olaf.training.tensorboard import EventFiles
from olaf.training.watch import Watch
from olaf_core.errors import InputError
from olaf_core.experiment import Experiment
from olaf_core.files import drop_partial_line, explaining_full_disk, replacing
from olaf_core.plan import Plan

Callback = Callable[[Progress], bool | None]

_CHECK_EVERY_S = 0.02
_PROGRESS_EVERY_S = 1.0


class Interrupted(KeyboardInterrupt):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.add_note(f"Go on with out={str(folder)!r}, resume=True")


def train(
    experiment: Experiment,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    program: str | Path | None = None,
    callbacks: Iterable[Callback] = (),
    launcher: Literal["local", "ray"] = "local",
    address: str | None = None,
) -> Summary:
    """Trains until each job reaches its target or its `max_steps`.

    It runs on this machine, or with `launcher="ray"` on the Ray cluster at `address`.

    Callbacks are called about once a second; one that returns False ends the run, and one that
    is a context manager is entered for as long as the run lasts. However the run ends, its
    checkpoints are saved and no process is left.
    """
    if not isinstance(experiment, Experiment):
        raise InputError("give an experiment, as in olaf.train(olaf.configure('CartPole-v1'))")
    chosen = chosen_launcher(launcher, address)
    return launch(experiment, chosen, Layout(out, resume, program), callbacks)


def launch(
    experiment: Experiment, launcher: Launcher, layout: Layout, callbacks: Iterable[Callback]
) -> Summary:
    run = Run(callbacks)
    for job in experiment.jobs:
        check_importable(job)
    with explaining_full_disk(Path(layout.out or "runs")), ExitStack() as stack:
        plan, folder = layout.write(*prepare(as_trained(experiment, layout)), launcher, stack)
        try:
            return run.follow(plan, folder, launcher.start(plan, folder, stack), stack)
        except KeyboardInterrupt:
            raise Interrupted(folder.path) from None


class Run:
    """Its seconds count from when it is made."""

    def __init__(self, callbacks: Iterable[Callback]) -> None:
        self._started_s = time.monotonic()
        self._callbacks: list[Callback] = [StallAlarm(), FaultAlarm(), *callbacks]
        self._progress_due_s = 0.0
        self._last: Progress | None = None
        self._done_s: dict[str, float] = {}

    def follow(self, plan: Plan, folder: RunFolder, roles: Roles, stack: ExitStack) -> Summary:
        """Until every job is done and judged. A summary is written however that ends."""
        folder.teeth.unlink(missing_ok=True)  # Those of before a resume.
        drop_partial_line(folder.metrics)
        self._callbacks[:0] = EventFiles(folder.tensorboard), OutageAlarm(plan.experiment)
        for callback in self._callbacks:
            if isinstance(callback, AbstractContextManager):
                stack.enter_context(callback)
        # Reading the counters at once would hold up a switch that is being installed.
        self._progress_due_s = time.monotonic() + _PROGRESS_EVERY_S / 2
        watch = Watch(plan, folder, self._started_s, stack)
        try:
            while not all(judge.has_concluded for judge in watch.judges.values()):
                time.sleep(_CHECK_EVERY_S)
                roles.check()
                for judge in watch.judges.values():
                    judge.check()
                if len(self._done_s) < len(watch.judges):
                    self._take_progress(watch, roles, folder)
        finally:
            summary = self._sum_up(watch, folder)
        assert summary  # A job is done only by a progress.
        return summary

    def _take_progress(self, watch: Watch, roles: Roles, folder: RunFolder) -> None:
        try:
            if time.monotonic() < self._progress_due_s and not watch.is_any_job_done():
                return
            self._last = progress = watch.progress()
        except ConnectionError:
            return  # A role is still starting; if it has died, the next check names it.
        self._progress_due_s = time.monotonic() + _PROGRESS_EVERY_S
        with folder.metrics.open("a", encoding="utf-8") as metrics:
            print(progress.model_dump_json(), file=metrics)
        goes_on = False not in [callback(progress) for callback in self._callbacks]
        for number, (label, job) in enumerate(progress.jobs.items(), 1):
            if label not in self._done_s and (job.is_done or not goes_on):
                self._done_s[label] = progress.seconds
                watch.finish(label, progress)
                roles.stop_workers(number)

    def _sum_up(self, watch: Watch, folder: RunFolder) -> Summary | None:
        if self._last is None:
            return None
        with suppress(ConnectionError):
            self._last = watch.progress()
            write_record(folder.teeth, watch.teeth(self._done_s))
        rewards = {label: j.latest_reward for label, j in watch.judges.items() if j.has_concluded}
        summary = summarise(self._last, rewards, self._done_s, folder.path)
        with replacing(folder.summary) as draft:
            draft.write_text(summary.model_dump_json(indent=2) + "\n", encoding="utf-8")
        return summary
