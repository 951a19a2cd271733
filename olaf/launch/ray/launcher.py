"""Runs a plan's roles on a Ray cluster, or on a private Ray if no address is given."""

from contextlib import ExitStack, closing

from olaf.launch.buffers import check_buffers
from olaf.launch.launcher import Roles
from olaf.launch.ray.cargo import module_files
from olaf.launch.ray.cluster import Cluster, OneMachine
from olaf.launch.ray.connection import join_cluster, start_private
from olaf.launch.ray.roles import RayRoles
from olaf.stored.run_folder import RunFolder
from olaf_core.errors import InputError
from olaf_core.experiment import Experiment, Job
from olaf_core.plan import Plan
from olaf_core.sites import Sites
from olaf_workers.devices import warn_if_absent


class RayLauncher:
    _nodes: Cluster | OneMachine

    def __init__(self, address: str | None) -> None:
        self._address = address
        self._modules: dict[str, bytes] = {}

    def sites(self, experiment: Experiment, stack: ExitStack) -> Sites:
        for job in experiment.jobs:
            _check_scaling(job)
        if self._address is None:
            check_buffers(experiment)
            start_private(stack)
            self._nodes = OneMachine(experiment, stack)
            return self._nodes.sites
        for job in experiment.jobs:
            _check_device(job)
        self._modules = module_files(experiment)
        join_cluster(self._address, stack)
        self._nodes = Cluster(experiment, stack)
        return self._nodes.sites

    def start(self, plan: Plan, folder: RunFolder, stack: ExitStack) -> Roles:
        roles = stack.enter_context(closing(RayRoles(plan, folder, self._nodes, self._modules)))
        roles.start()
        if self._address is None:
            for device in {job.device for job in plan.experiment.jobs}:
                warn_if_absent(device)
        return roles


def _check_scaling(job: Job) -> None:
    fewest, most = job.scaling.min_generators, job.scaling.max_generators
    if most is not None and not fewest <= job.generators <= most:
        raise InputError(
            f"'{job.label}' starts with {job.generators} generators, but scaling keeps them "
            f"between {fewest} and {most}; give --generators a number in that range"
        )


def _check_device(job: Job) -> None:
    if job.device not in ("cpu", "cuda", "cuda:0"):
        raise InputError(f"Ray picks each worker's GPU; give --device cuda, not {job.device}")
