"""The few figures of a job that people watch, from two successive reports of a run's progress."""

from dataclasses import dataclass

from olaf.training.results import Counters, JobProgress, Progress
from olaf_core.status import Freshness, freshness


@dataclass(frozen=True)
class Figures:
    """Rates and shares are those since the previous progress, and None where there is none."""

    job: JobProgress
    ages: Freshness
    steps_per_s: float | None
    queue_use: float
    shares: dict[str, float | None]


def figures(label: str, progress: Progress, previous: Progress | None) -> Figures:
    previous = previous or progress
    job, before = progress.jobs[label], previous.jobs[label]
    seconds = progress.seconds - previous.seconds
    steps = job.env_steps - before.env_steps  # A restarted server goes back to its checkpoint.
    return Figures(
        job=job,
        ages=freshness(list(job.clusters)),
        steps_per_s=steps / seconds if seconds and steps >= 0 else None,
        queue_use=job.switch["waiting"] / progress.capacity,
        shares=outcome_shares(job.switch, before.switch),
    )


def outcome_shares(counts: Counters, before: Counters) -> dict[str, float | None]:
    """Of the segments that the switch received in between."""

    def since(name: str) -> int:
        return counts.get(name, 0) - before.get(name, 0)

    received = since("received")
    return {
        outcome: since(outcome) / received if received > 0 else None
        for outcome in ("merged", "replaced", "dropped")
    }


def written(value: float | None, spec: str, unit: str = "") -> str:
    return "-" if value is None else f"{value:{spec}}{unit}"
