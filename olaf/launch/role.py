"""The roles of a plan, each with the command that starts it."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from olaf_core.experiment import Job
from olaf_core.plan import Plan

OLAF = [sys.executable, "-P", "-m", "olaf"]
Kind = Literal["switch", "controller", "server", "buffer", "worker", "generator", "other"]
WORKER_GRACE_S = 2
GRACE_S = 30  # A server may have a large checkpoint to write.


@dataclass(frozen=True)
class Role:
    name: str
    """Also the name of its log."""
    title: str
    """What messages call it."""
    command: list[str]
    works_for: int | None = None
    """The job of a worker, generator or buffer, which is stopped as soon as that job is done."""
    missed_as: str | None = None
    """What a run loses without it, if the run can go on."""
    kind: Kind = "other"

    @property
    def is_crew(self) -> bool:
        """A worker or a generator. They stop first, or they would complain of missing the rest."""
        return self.works_for is not None and self.kind != "buffer"


def role_command(role: str, plan_path: Path, *options: str) -> list[str]:
    return [*OLAF, "role", role, str(plan_path.resolve()), *options]


def network_roles(plan: Plan, plan_path: Path) -> Iterator[Role]:
    for name in plan.sites.switches:
        command = role_command("switch", plan_path, f"--name={name}")
        yield Role(name, f"switch {name}", command, kind="switch")
    command = role_command("controller", plan_path)
    loss = f"no further worker is admitted until `olaf role controller {plan_path}` runs"
    yield Role("controller", "the controller", command, missed_as=loss, kind="controller")


def training_roles(plan: Plan, plan_path: Path) -> Iterator[Role]:
    jobs = plan.experiment.jobs
    for number, job in enumerate(jobs, 1):
        command = role_command("server", plan_path, f"--job={job.label}")
        yield Role(f"j{number}server", f"the server of {job.label}", command, kind="server")
    for number, job in enumerate(jobs, 1):
        yield from _generation_roles(job, number, plan_path)
    for worker in plan.workers:
        job = jobs[worker.job - 1]
        options = f"--job={job.label}", f"--number={worker.number}"
        command = role_command("worker", plan_path, *options)
        title = f"worker {worker.number} on {job.env}"
        yield Role(worker.name, title, command, worker.job, kind="worker")


def generator_role(job: Job, job_number: int, number: int, plan_path: Path) -> Role:
    """Both numbers count from 1."""
    command = role_command("generator", plan_path, f"--job={job.label}", f"--number={number}")
    title = f"generator {number} on {job.env}"
    return Role(f"j{job_number}g{number}", title, command, job_number, kind="generator")


def _generation_roles(job: Job, job_number: int, plan_path: Path) -> Iterator[Role]:
    if job.generators and job.buffer.url is None:
        command = role_command("buffer", plan_path, f"--job={job.label}")
        title = f"the buffer of {job.label}"
        yield Role(f"j{job_number}buffer", title, command, job_number, kind="buffer")
    for number in range(1, job.generators + 1):
        yield generator_role(job, job_number, number, plan_path)
