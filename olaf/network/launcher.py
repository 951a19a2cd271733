"""Trains on a network that is already up: the switches and the controller are its own."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from olaf.experiments.configuration import layered
from olaf.experiments.preparation import warn_of_no_scaling
from olaf.launch.launcher import Roles
from olaf.launch.processes import start_processes
from olaf.launch.role import Role, training_roles
from olaf.network.layout import SERVER_HOST
from olaf.network.loan import lend, own_plan, restore
from olaf.network.namespaces import inside, mortal
from olaf.network.rights import hand_back, hand_back_run, require_root
from olaf.network.state import NetworkFolder
from olaf.network.tables import install_afresh
from olaf.stored.run_folder import RunFolder
from olaf_controller.plan_file import PlanFile
from olaf_controller.schema import check_program
from olaf_core.errors import InputError
from olaf_core.experiment import Experiment
from olaf_core.experiment.files import Table
from olaf_core.plan import Plan
from olaf_core.sites import Sites

_REBUILD = "take it down, and bring it up from this experiment"


class NetworkLauncher:
    def __init__(self, folder: NetworkFolder) -> None:
        self._folder = folder
        self._network = folder.running()
        require_root()
        self._file = PlanFile(folder.plan)
        with self._file.locked():
            self._own = own_plan(folder)
        self._afterwards = ExitStack()

    def experiment(self, changes: Mapping[str, Table]) -> Experiment:
        """The network's own, under `changes`. Another env keeps none of the old one's settings."""
        table = self._own.experiment.model_dump(mode="json", exclude_none=True)
        envs = {change["env"] for change in changes.values() if "env" in change}
        table["jobs"] = [
            {key: job[key] for key in ("clusters", "workers")} if envs - {job["env"]} else job
            for job in table["jobs"]
        ]
        return layered(None, {"the network": table, **changes})

    @property
    def program(self) -> Path | None:
        return self._own.program

    def sites(self, experiment: Experiment, stack: ExitStack) -> Sites:
        network = self._network
        if experiment.topology != network.layout.topology:
            raise InputError(f"the network has other switches or links; {_REBUILD}")
        if len(experiment.jobs) > len(network.job_grpc):
            raise InputError(f"the network was built for fewer jobs; {_REBUILD}")
        if not stack.enter_context(self._folder.claimed()):
            raise InputError(f"a run is going on in {self._folder.path}; stop it first")
        self._restore_plan()  # The last run may have been killed before it could.
        stack.push(self._afterwards)
        warn_of_no_scaling(experiment)
        return network.layout.sites(experiment, network.switch_grpc, network.job_grpc)

    def start(self, plan: Plan, folder: RunFolder, stack: ExitStack) -> Roles:
        """Also lends the network this plan, until the run ends."""
        self._afterwards.callback(hand_back_run, folder)
        check_program(plan)
        self._afterwards.callback(self._restore_plan)
        with self._file.locked():
            lend(self._folder, plan)
            install_afresh(plan)
        placed = (self._placed(role, plan) for role in training_roles(plan, folder.plan))
        return start_processes([self._vigil(), *placed], folder.log, stack)

    def _placed(self, role: Role, plan: Plan) -> Role:
        worker = plan.sites.workers.get(role.name)
        host = self._network.layout.host_at(worker.ip) if worker else SERVER_HOST
        return replace(role, command=inside(self._network.pid_of(host), role.command))

    def _vigil(self) -> Role:
        """Ends when the keeper does, so that the run fails at once rather than waits."""
        news = f"It was taken down, or {self._folder.log('keeper')} says why it crashed."
        wait = ["flock", "--shared", str(self._folder.lock.resolve()), "echo", news]
        return Role("network", "the network", mortal(wait))

    def _restore_plan(self) -> None:
        with suppress(InputError, FileNotFoundError), self._file.locked():
            if self._folder.running() == self._network:
                restore(self._folder)
                hand_back(self._folder.path)
