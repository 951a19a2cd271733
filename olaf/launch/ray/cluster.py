"""The nodes of a connected Ray: which one holds what, and the addresses that follow from that."""

import itertools
import time
from contextlib import ExitStack
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from olaf.launch.ports import EVERY_ADDRESS, free_ports
from olaf.launch.ray import placement
from olaf.launch.ray.placement import Node, Resources
from olaf.launch.role import Role
from olaf_core.errors import InputError, RunError
from olaf_core.experiment import Experiment
from olaf_core.plan import loopback_sites, needs_buffer_role
from olaf_core.sites import Address, ServerSite, Sites, SwitchSite, checked_ip

Options = dict[str, Any]
_LOOK_EVERY_S = 1.0


class OneMachine:
    """A private Ray. Like the local launcher, it starts every role, whatever that needs."""

    def __init__(self, experiment: Experiment, stack: ExitStack) -> None:
        self.sites = loopback_sites(experiment, free_ports(stack))

    def options(self, role: Role) -> Options:
        return {"num_cpus": 0}

    def has_lost_hub(self) -> bool:
        return False

    def move_hub(self) -> None:
        raise RunError("Ray has lost its only node")


class Cluster:
    """Home's and the hub's resources are held apart from their actors, so a new actor has room."""

    def __init__(self, experiment: Experiment, stack: ExitStack) -> None:
        self._experiment = experiment
        self._patience_s = experiment.jobs[0].scaling.patience / 1000
        nodes, here = _living_nodes(), ray.get_runtime_context().get_node_id()
        self._home = next(node for node in nodes if node.id == here)
        self._hub = placement.choose_hub(experiment, nodes, self._home)
        placement.check_fit(experiment, nodes, self._home, self._hub)
        self._reserve(self._home, placement.home_needs(experiment), "servers")
        self._server_ports = _node_ports(len(experiment.jobs), stack)
        self._settle_hub()

    def options(self, role: Role) -> Options:
        """Those of its actor."""
        if role.kind != "worker" and role.kind != "generator":
            return _pinned_to(self._home if role.kind == "server" else self._hub)
        assert role.works_for
        wanted = placement.needs(self._experiment.jobs[role.works_for - 1], role.kind)
        cpus, gpus = wanted.pop("CPU", 0), wanted.pop("GPU", 0)
        return {"num_cpus": cpus, "num_gpus": gpus, "resources": wanted}

    def has_lost_hub(self) -> bool:
        return all(node.id != self._hub.id for node in _living_nodes())

    def move_hub(self) -> None:
        """Changes `sites`. It blocks until a node can be it, since nothing trains without one."""
        remove_placement_group(self._hub_reservation)
        deadline_s = time.monotonic() + self._patience_s
        while True:
            try:
                self._hub = placement.choose_hub(self._experiment, _living_nodes(), self._home)
            except InputError as error:
                if time.monotonic() > deadline_s:
                    raise RunError(f"the switches' node was lost, and {error}") from None
                time.sleep(_LOOK_EVERY_S)
            else:
                self._settle_hub()
                return

    def _settle_hub(self) -> None:
        experiment = self._experiment
        self._hub_reservation = self._reserve(
            self._hub, placement.hub_needs(experiment), "switches and buffers"
        )
        count = 3 * len(experiment.topology.uplinks) + len(experiment.jobs)
        task = ray.remote(_some_free_ports).options(**_pinned_to(self._hub))
        try:
            ports = ray.get(task.remote(count), timeout=self._patience_s)
        except ray.exceptions.RayError as error:
            raise RunError(
                f"node {self._hub.ip} cannot run OLAF; is the same version installed?\n{error}"
            ) from None
        self.sites = self._sites(ports)

    def _sites(self, hub_ports: list[int]) -> Sites:
        """P4Runtime, which can rewrite a switch, stays on loopback. Workers take any address."""
        home, hub = checked_ip(self._home.ip), checked_ip(self._hub.ip)
        switches = {
            name: SwitchSite(
                grpc=f"127.0.0.1:{hub_ports.pop()}",
                uplink=Address(ip=hub, udp_port=hub_ports.pop()),
                access=Address(ip=hub, udp_port=hub_ports.pop()),
            )
            for name in self._experiment.topology.uplinks
        }
        servers = tuple(
            ServerSite(
                address=Address(ip=home, udp_port=port),
                grpc=f"{home}:{port}",
                buffer=f"{hub}:{hub_ports.pop()}" if needs_buffer_role(job) else None,
            )
            for job, port in zip(self._experiment.jobs, self._server_ports, strict=True)
        )
        return Sites(switches=switches, servers=servers, relays_counters=True)

    def _reserve(self, node: Node, wanted: Resources, what: str) -> PlacementGroup:
        """Ray frees it when we leave the cluster."""
        group: PlacementGroup = placement_group([wanted | {f"node:{node.ip}": 0.001}])
        if not group.wait(self._patience_s):
            raise RunError(
                f"node {node.ip} did not free {placement.describe(wanted)} for the {what}; "
                "stop what else runs on it, or raise scaling.patience"
            )
        return group


def _living_nodes() -> list[Node]:
    return [
        Node(node["NodeID"], node["NodeManagerAddress"], node["Resources"])
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"]
    ]


def _pinned_to(node: Node) -> Options:
    strategy = NodeAffinitySchedulingStrategy(node.id, soft=False)
    return {"num_cpus": 0, "scheduling_strategy": strategy}


def _some_free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return _node_ports(count, stack)


def _node_ports(count: int, stack: ExitStack) -> list[int]:
    """Ray's own workers listen in our range too, and may do so on the node's address alone."""
    return list(itertools.islice(free_ports(stack, EVERY_ADDRESS), count))
