"""What each role needs of a node, whether a cluster has that, and where the switches go."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from olaf_core.errors import InputError
from olaf_core.experiment import Experiment, Job
from olaf_core.experiment.scaling import PlacedKind
from olaf_core.plan import needs_buffer_role, planned_workers

Resources = dict[str, float]
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Node:
    id: str
    ip: str
    resources: Resources


class _Crowd(NamedTuple):
    title: str
    size: int
    each: Resources


def needs(job: Job, kind: PlacedKind) -> Resources:
    settings = job.scaling
    gpus: Resources = {"worker": float(job.device != "cpu")}
    gpus.update(settings.gpus.items())
    wanted = {"CPU": settings.cpus.get(kind, 1.0), "GPU": gpus.get(kind, 0.0)}
    return _total([wanted, settings.resources.get(kind, {})])


def home_needs(experiment: Experiment) -> Resources:
    """Home is the node of the run folder, and the servers stay with their checkpoints."""
    return _total([needs(job, "server") for job in experiment.jobs])


def hub_needs(experiment: Experiment) -> Resources:
    """The hub is the node of the switches, their controller and the buffers."""
    switches = [needs(experiment.jobs[0], "switch") for _ in experiment.topology.uplinks]
    buffers = [needs(job, "buffer") for job in experiment.jobs if needs_buffer_role(job)]
    return _total(switches + buffers)


def choose_hub(experiment: Experiment, nodes: list[Node], home: Node) -> Node:
    """Of the nodes that can be it, the one with room for most workers; home wins a tie."""
    left, wanted = _beside_servers(experiment, nodes, home), hub_needs(experiment)
    able = [node for node in nodes if _times(wanted, left[node.id]) >= 1]
    if not able:
        raise InputError(
            f"no node has {describe(wanted)} to spare for the switches and buffers; "
            "add one, or change scaling.cpus or scaling.resources"
        )
    worker = needs(experiment.jobs[0], "worker")
    return max(able, key=lambda node: (_times(worker, left[node.id]), node.id == home.id))


def check_fit(experiment: Experiment, nodes: list[Node], home: Node, hub: Node) -> None:
    """By what the nodes have in all. Whether others are using it shows when the roles start."""
    left = _beside_servers(experiment, nodes, home)
    _take(left[hub.id], hub_needs(experiment), 1)
    # The choosiest go first, lest others take the only nodes that suit them.
    for crowd in sorted(_crowds(experiment), key=lambda crowd: -len(crowd.each)):
        placed = 0
        for room in left.values():
            here = int(min(_times(crowd.each, room), crowd.size - placed))
            _take(room, crowd.each, here)
            placed += here
        if placed < crowd.size:
            raise InputError(
                f"the cluster has room for {placed} of the {crowd.size} {crowd.title}, at "
                f"{describe(crowd.each)} each; add nodes, or change scaling.cpus, scaling.gpus "
                "or scaling.resources"
            )


def describe(resources: Resources) -> str:
    return " and ".join(f"{amount:g} {name}" for name, amount in resources.items()) or "nothing"


def _crowds(experiment: Experiment) -> Iterator[_Crowd]:
    workers = Counter(worker.job for worker in planned_workers(experiment))
    for number, job in enumerate(experiment.jobs, 1):
        yield _Crowd(f"workers of {job.label}", workers[number], needs(job, "worker"))
        yield _Crowd(f"generators of {job.label}", job.generators, needs(job, "generator"))


def _beside_servers(experiment: Experiment, nodes: list[Node], home: Node) -> dict[str, Resources]:
    wanted = home_needs(experiment)
    if _times(wanted, home.resources) < 1:
        raise InputError(
            f"the servers run beside the run folder, but this node ({home.ip}) lacks their "
            f"{describe(wanted)}; start on another, or change scaling.cpus or scaling.resources"
        )
    left = {node.id: dict(node.resources) for node in nodes}
    _take(left[home.id], wanted, 1)
    return left


def _times(wanted: Resources, room: Resources) -> float:
    """How often it fits, as a fraction."""
    shares = (room.get(name, 0) / amount + _ROUNDING for name, amount in wanted.items())
    return min(shares, default=math.inf)


def _take(room: Resources, wanted: Resources, times: int) -> None:
    for name, amount in wanted.items():
        room[name] = room.get(name, 0) - times * amount


def _total(parts: list[Resources]) -> Resources:
    names = dict.fromkeys(name for part in parts for name, amount in part.items() if amount)
    return {name: sum(part.get(name, 0) for part in parts) for name in names}
