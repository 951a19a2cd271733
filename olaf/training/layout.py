"""Lays a run out on disk: its config, its plan and the checkpoints that its servers start from."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from olaf.experiments.preparation import (
    check_credentials,
    ensure_checkpoint,
    warn_of_simulated_links,
    warn_of_unused_buffers,
)
from olaf.launch.launcher import Placement
from olaf.stored.run_folder import RunFolder
from olaf_controller.schema import check_program
from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import InputError
from olaf_core.experiment import Experiment, Job, to_toml
from olaf_core.experiment.queue import MAX_WINDOW
from olaf_core.files import replacing
from olaf_core.model import Model
from olaf_core.plan import Plan, make_plan, new_run_id
from olaf_core.program import Program

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """Where a run goes, and on which program: `--out`, `--resume` and `--program`."""

    out: str | Path | None = None
    resume: bool = False
    program: str | Path | None = None

    def write(
        self, experiment: Experiment, models: list[Model], placement: Placement, stack: ExitStack
    ) -> tuple[Plan, RunFolder]:
        """Nothing is written until everything has been checked. `stack` holds the folder's lock."""
        earlier = self._earlier_run(experiment)
        shapes, sites = [model.shape for model in models], placement.sites(experiment, stack)
        plan = make_plan(experiment, shapes, sites, self._program(earlier), new_run_id())
        check_program(plan)
        check_credentials(experiment)
        _warn_of_waste(plan)
        warn_of_simulated_links(experiment)
        warn_of_unused_buffers(experiment)
        folder = earlier or RunFolder.create(Path(self.out) if self.out else None, experiment)
        stack.enter_context(folder.locked())
        for job, model in zip(experiment.jobs, models, strict=True):
            ensure_checkpoint(folder, job, model)
        with replacing(folder.config) as draft:
            draft.write_text(to_toml(experiment), encoding="utf-8")
        plan.save(folder.plan)
        return plan, folder

    def _earlier_run(self, experiment: Experiment) -> RunFolder | None:
        if not self.resume:
            return None
        if self.out is None:
            raise InputError("--resume needs the run's folder; give it as --out")
        folder = RunFolder.existing(Path(self.out))
        trained, asked = ([job.label for job in e.jobs] for e in (folder.experiment(), experiment))
        if trained != asked:
            raise InputError(
                f"{folder.path} trained {', '.join(trained)}, not {', '.join(asked)}; "
                "resume with the same jobs, or start a run with another --out"
            )
        if all(_has_used_its_steps(folder, job) for job in experiment.jobs):
            raise InputError(
                f"{folder.path} has already taken its max_steps, which count from the run's "
                "first start; raise --max-steps"
            )
        return folder

    def _program(self, earlier: RunFolder | None) -> Path | None:
        """A resumed run keeps its program unless it is given another."""
        path = Path(self.program) if self.program else None
        if path is None and earlier and earlier.plan.exists():
            path = Plan.load(earlier.plan).program
        return path and Program.at(path).json


def _has_used_its_steps(folder: RunFolder, job: Job) -> bool:
    path = folder.last_checkpoint(job)
    return path.exists() and Checkpoint.load(path).env_steps >= job.max_steps


def _warn_of_waste(plan: Plan) -> None:
    mode = plan.experiment.queue.mode
    if mode == "sync" and plan.capacity < plan.demand:
        message = "%d slots are fewer than clusters x shards (%d), so rounds will wait for resends"
        log.warning(message, plan.capacity, plan.demand)
    elif mode != "fifo" and plan.capacity < plan.demand / 4:
        message = "%d slots are far fewer than clusters x shards (%d), so little will merge"
        log.warning(message, plan.capacity, plan.demand)
    for name, link in plan.experiment.topology.uplinks.items():
        window_bits = MAX_WINDOW * 8 * plan.jobs[0].sharding.frame_bytes
        round_trip_s = (link.delay + link.downward.delay) / 1000
        if window_bits < link.bottleneck * round_trip_s < float("inf"):
            message = "at this delay, the largest window lets %s send only %.1f Mbit/s"
            log.warning(message, name, window_bits / round_trip_s / 1e6)
