"""Whom a switch waits for in `sync`: a seat, one bit, for each worker and child of a cluster."""

from collections import defaultdict
from collections.abc import Iterable

from olaf_core.experiment.queue import MAX_SEATS
from olaf_core.plan import Plan
from olaf_core.program import FIRST_SWITCH
from olaf_core.status import Member

Cluster = tuple[int, int]


def seating(
    plan: Plan, switch: str, known: Iterable[Member], admitted: Iterable[Member]
) -> dict[Cluster, dict[int, int]]:
    """By job and cluster, the seat of each neighbour that is or leads to an admitted worker.

    A seat that moved in mid-round would count a worker twice. So places are kept for all children,
    for the plan's workers before they join and for removed ones, and newcomers sit after them,
    each where its server has put it.
    """
    own_id, children = plan.switch_id(switch), _children_towards(plan, switch)
    workers: dict[Cluster, set[int]] = defaultdict(set)
    for worker in plan.workers:
        if worker.switch == switch:
            workers[worker.job, worker.cluster].add(worker.number)
    for member in known:
        if member.switch_id == own_id and not member.seat:
            workers[member.job, member.cluster].add(member.number)
    first = sorted(set(children.values()))
    places = {cluster: [*first, *sorted(numbers)] for cluster, numbers in workers.items()}

    seats: dict[Cluster, dict[int, int]] = defaultdict(dict)
    for member in admitted:
        cluster = member.job, member.cluster
        is_own, before = member.switch_id == own_id, places.get(cluster, first)
        if neighbour := member.number if is_own else children.get(member.switch_id):
            is_newcomer = is_own and member.seat
            place = len(before) + member.seat - 1 if is_newcomer else before.index(neighbour)
            if place < MAX_SEATS:
                seats[cluster][neighbour] = 1 << place
    return seats


def _children_towards(plan: Plan, switch: str) -> dict[int, int]:
    """For the id of each switch below this one, the neighbour that leads there."""
    via: dict[str, int] = {}
    for below in plan.experiment.topology.switches:
        if below.parent == switch:
            via[below.name] = FIRST_SWITCH + plan.switch_id(below.name)
        elif below.parent in via:
            via[below.name] = via[below.parent]
    return {plan.switch_id(name): neighbour for name, neighbour in via.items()}
