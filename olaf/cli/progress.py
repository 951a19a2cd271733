"""What the command line shows of a run: its progress, and a few lines at the end."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout

from olaf.training.figures import outcome_shares, written
from olaf.training.results import Progress, Summary
from olaf.training.view import ProgressView


@contextmanager
def progress_view() -> Iterator[Callable[[Progress], None]]:
    """Everything goes to stderr, and so does whatever an env prints meanwhile."""
    with redirect_stdout(sys.stderr), ProgressView() as view:
        yield view.__call__  # A run would enter the view itself a second time.


def describe(summary: Summary) -> str:
    lines = []
    for label, job in summary.jobs.items():
        result = "no target"
        if job.target_reward is not None:
            result = f"{'reached' if job.reached_target else 'missed'} {job.target_reward:g}"
        lines.append(
            f"{label}: {result} after {job.seconds:.1f} s, {job.env_steps:,} env steps and "
            f"{job.model_version:,} versions; its best checkpoint has a mean reward of "
            f"{written(job.eval_reward, '.1f')}"
        )
    shares = ", ".join(
        f"{share or 0:.0%} {name}" for name, share in outcome_shares(summary.switch, {}).items()
    )
    return "\n".join(
        [
            *lines,
            f"Age of Model {written(summary.aom_ms, '.1f')} ms, "
            f"silence {written(summary.silence_ms, '.1f')} ms, "
            f"Jain's index {written(summary.jain, '.3f')}",
            f"The switch took {summary.switch['received']:,} segments: {shares}",
            f"The run is in {summary.folder}",
        ]
    )


def exit_status(summary: Summary) -> int:
    """1 if some job missed its target."""
    jobs = summary.jobs.values()
    return int(any(job.target_reward is not None and not job.reached_target for job in jobs))
