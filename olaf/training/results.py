"""What a run reports: its progress while it goes, and its summary. Both are stored as JSON."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from olaf_core.status import Freshness, ServerStatus, freshness

Counters = dict[str, int]


class JobProgress(ServerStatus, frozen=True):
    target_reward: float | None
    max_steps: int
    eval_reward: float | None
    """The mean of the latest evaluation."""
    reached_target: bool
    switch: Counters
    """This job's part of the root switch's counters."""

    @property
    def is_done(self) -> bool:
        return self.reached_target or self.is_finished or self.env_steps >= self.max_steps


class Progress(BaseModel, frozen=True):
    """One line of `metrics.jsonl`. Counts are totals so far."""

    format: Literal[1] = 1
    seconds: float
    capacity: int
    """The slots of each switch."""
    jobs: dict[str, JobProgress]
    switches: dict[str, Counters]


class Outcome(Freshness, frozen=True):
    reached_target: bool
    seconds: float
    env_steps: int
    eval_reward: float | None
    """The mean over `eval_episodes` of the best checkpoint; None if the run was cut short."""
    model_version: int
    udp_share: float | None
    """Of the bytes of weights that workers took, the share that came as UDP patches."""
    switch: Counters = Field(repr=False)


class JobSummary(Outcome, frozen=True):
    target_reward: float | None
    server: ServerStatus = Field(repr=False)


class Summary(Outcome, frozen=True):
    """`summary.json`. Of several jobs, `eval_reward` and `model_version` are the first one's."""

    format: Literal[1] = Field(1, repr=False)
    folder: Path
    jobs: dict[str, JobSummary] = Field(repr=False)
    switches: dict[str, Counters] = Field(repr=False)


def summarise(
    last: Progress, rewards: dict[str, float | None], seconds: dict[str, float], folder: Path
) -> Summary:
    """`seconds` has the time at which each job was done, if it was."""
    jobs = {
        label: JobSummary(
            **_shared([job]),
            seconds=seconds.get(label, last.seconds),
            eval_reward=rewards.get(label),
            model_version=job.version,
            switch=job.switch,
            target_reward=job.target_reward,
            server=ServerStatus(**dict(job)),
        )
        for label, job in last.jobs.items()
    }
    first = next(iter(jobs.values()))
    return Summary(
        **_shared(list(last.jobs.values())),
        seconds=last.seconds,
        eval_reward=first.eval_reward,
        model_version=first.model_version,
        switch=next(iter(last.switches.values())),
        folder=folder,
        jobs=jobs,
        switches=last.switches,
    )


def _shared(jobs: list[JobProgress]) -> dict[str, Any]:
    workers = [worker for job in jobs for worker in job.workers]
    by_udp = sum(worker.patch_bytes for worker in workers)
    by_grpc = sum(worker.catch_up_bytes for worker in workers)
    return {
        **dict(freshness([cluster for job in jobs for cluster in job.clusters])),
        "reached_target": all(job.reached_target for job in jobs),
        "env_steps": sum(job.env_steps for job in jobs),
        "udp_share": by_udp / (by_udp + by_grpc) if by_udp + by_grpc else None,
    }
