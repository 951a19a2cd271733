"""A launcher says where the roles live, and starts them there."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from olaf.experiments.preparation import warn_of_no_scaling
from olaf.launch.buffers import check_buffers
from olaf.launch.forking.client import ForkServer
from olaf.launch.ports import free_ports
from olaf.launch.processes import start_processes
from olaf.launch.role import Role, network_roles, training_roles
from olaf.launch.room import check_room
from olaf.stored.run_folder import RunFolder
from olaf_core.experiment import Experiment
from olaf_core.plan import Plan, loopback_sites
from olaf_core.sites import Sites
from olaf_workers.devices import warn_if_absent


class Roles(Protocol):
    """What a run needs of its roles, whoever started them."""

    def check(self) -> None:
        """Called many times a second. Raises RunError if the run cannot go on."""

    def stop_workers(self, job: int) -> None:
        """Stops every role that `works_for` the job."""


class Placement(Protocol):
    def sites(self, experiment: Experiment, stack: ExitStack) -> Sites:
        """Whatever it reserves, it holds until `stack` closes."""


class Launcher(Placement, Protocol):
    def start(self, plan: Plan, folder: RunFolder, stack: ExitStack) -> Roles:
        """They run until `stack` closes."""


class LocalLauncher:
    """Every role is a process on this machine, and the switches are embedded ones on loopback."""

    def __init__(self, forks: ForkServer | None = None) -> None:
        """`forks` is one that is already warming up, for one run."""
        self._forks = forks

    def sites(self, experiment: Experiment, stack: ExitStack) -> Sites:
        check_room(experiment)
        check_buffers(experiment)
        warn_of_no_scaling(experiment)
        return loopback_sites(experiment, free_ports(stack))

    def roles(self, plan: Plan, plan_path: Path) -> list[Role]:
        return [*network_roles(plan, plan_path), *training_roles(plan, plan_path)]

    def start(self, plan: Plan, folder: RunFolder, stack: ExitStack) -> Roles:
        forks = self._forks or ForkServer.spawn()
        processes = start_processes(self.roles(plan, folder.plan), folder.log, stack, forks)
        for device in {job.device for job in plan.experiment.jobs}:
            warn_if_absent(device)
        return processes


class TracingLauncher(LocalLauncher):
    """Each switch also writes what it does with every packet into the run folder."""

    def roles(self, plan: Plan, plan_path: Path) -> list[Role]:
        folder = RunFolder(plan_path.resolve().parent)
        return [
            replace(role, command=[*role.command, f"--trace={folder.trace(role.name)}"])
            if role.kind == "switch"
            else role
            for role in super().roles(plan, plan_path)
        ]
