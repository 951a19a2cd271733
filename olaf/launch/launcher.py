"""A launcher says where the roles live, and which commands start them there."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from olaf.launch.ports import free_ports
from olaf.stored.run_folder import RunFolder
from olaf_core.experiment import Experiment
from olaf_core.plan import Plan, loopback_sites
from olaf_core.sites import Sites


@dataclass(frozen=True)
class Role:
    name: str
    """Also the name of its log."""
    title: str
    """What messages call it."""
    command: list[str]
    works_for: int | None = None
    """The job of a worker, which is stopped as soon as that job is done."""
    missed_as: str | None = None
    """What a run loses without it, if the run can go on."""


class Launcher(Protocol):
    def sites(self, experiment: Experiment, stack: ExitStack) -> Sites:
        """Whatever it reserves, it holds until `stack` closes."""

    def roles(self, plan: Plan, plan_path: Path) -> list[Role]: ...


class LocalLauncher:
    """Every role is a process on this machine, and the switches are embedded ones on loopback."""

    def sites(self, experiment: Experiment, stack: ExitStack) -> Sites:
        return loopback_sites(experiment, free_ports(stack))

    def roles(self, plan: Plan, plan_path: Path) -> list[Role]:
        return [*network_roles(plan, plan_path), *training_roles(plan, plan_path)]


class TracingLauncher(LocalLauncher):
    """Each switch also writes what it does with every packet into the run folder."""

    def roles(self, plan: Plan, plan_path: Path) -> list[Role]:
        folder = RunFolder(plan_path.resolve().parent)
        return [
            replace(role, command=[*role.command, f"--trace={folder.trace(role.name)}"])
            if role.name in plan.sites.switches
            else role
            for role in super().roles(plan, plan_path)
        ]


def role_command(role: str, plan_path: Path, *options: str) -> list[str]:
    return [sys.executable, "-P", "-m", "olaf", "role", role, str(plan_path.resolve()), *options]


def network_roles(plan: Plan, plan_path: Path) -> Iterator[Role]:
    for name in plan.sites.switches:
        yield Role(name, f"switch {name}", role_command("switch", plan_path, f"--name={name}"))
    command = role_command("controller", plan_path)
    loss = f"no further worker is admitted until `olaf role controller {plan_path}` runs"
    yield Role("controller", "the controller", command, missed_as=loss)


def training_roles(plan: Plan, plan_path: Path) -> Iterator[Role]:
    jobs = plan.experiment.jobs
    for number, job in enumerate(jobs, 1):
        command = role_command("server", plan_path, f"--job={job.label}")
        yield Role(f"j{number}server", f"the server of {job.label}", command)
    for worker in plan.workers:
        job = jobs[worker.job - 1]
        command = role_command(
            "worker", plan_path, f"--job={job.label}", f"--number={worker.number}"
        )
        yield Role(worker.name, f"worker {worker.number} on {job.env}", command, worker.job)
