"""What is done with a run's policy afterwards."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, pstdev

from pydantic import BaseModel

from olaf.stored.run_folder import RunFolder
from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import InputError, suggest
from olaf_core.experiment import Job
from olaf_workers import learning


class Evaluation(BaseModel, frozen=True):
    mean_reward: float
    std_reward: float
    episodes: int
    model_version: int
    checkpoint: Path


@dataclass(frozen=True)
class StoredPolicy:
    job: Job
    checkpoint: Checkpoint
    path: Path


def open_policy(folder: str | Path, job: str | None, checkpoint: str) -> StoredPolicy:
    """A run that was stopped before its first evaluation has no best, so its last stands in."""
    run = RunFolder.existing(Path(folder))
    jobs = {settings.label: settings for settings in run.experiment().jobs}
    label = next(iter(jobs)) if job is None and len(jobs) == 1 else job
    if label not in jobs:
        raise InputError(f"--job: which job of {folder}? {suggest(label or '', jobs)}")
    if jobs[label].algorithm == "own":
        raise InputError(f"{folder} trained your own module; get it with olaf.load(folder, module)")
    paths = {"best": run.best_checkpoint(jobs[label]), "last": run.last_checkpoint(jobs[label])}
    if checkpoint not in paths:
        raise InputError(f"--checkpoint: '{checkpoint}' is not known; {suggest(checkpoint, paths)}")
    path = paths[checkpoint] if paths[checkpoint].exists() else paths["last"]
    return StoredPolicy(learning.resolve(jobs[label]), Checkpoint.load(path), path)


def evaluate(
    folder: str | Path,
    *,
    episodes: int = 100,
    seed: int = 0,
    job: str | None = None,
    checkpoint: str = "best",
) -> Evaluation:
    """Plays a run's `best` or `last` policy, with its most likely actions."""
    if episodes < 1 or seed < 0:
        raise InputError("--episodes must be at least 1, and --seed at least 0")
    policy = open_policy(folder, job, checkpoint)
    returns = learning.evaluate(policy.job, policy.checkpoint.model, episodes, seed)
    return Evaluation(
        mean_reward=fmean(returns),
        std_reward=pstdev(returns),
        episodes=episodes,
        model_version=policy.checkpoint.version,
        checkpoint=policy.path,
    )


def record(
    folder: str | Path,
    video: str | Path,
    *,
    seed: int = 0,
    job: str | None = None,
    checkpoint: str = "best",
) -> None:
    """Films one episode of a run's policy."""
    policy = open_policy(folder, job, checkpoint)
    learning.record_video(policy.job, policy.checkpoint.model, Path(video), seed)


def export(
    folder: str | Path, out: str | Path, *, job: str | None = None, checkpoint: str = "best"
) -> None:
    """Writes a run's policy, normaliser included, as a file that plain torch runs."""
    if Path(out).suffix != ".pt2":
        raise InputError(f"{out}: a policy is written as a torch.export program; name it .pt2")
    policy = open_policy(folder, job, checkpoint)
    learning.export_policy(policy.job, policy.checkpoint.model, Path(out))
