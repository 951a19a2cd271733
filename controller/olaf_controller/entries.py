"""What a switch's tables should hold, as a pure function of the plan and the workers' addresses."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import finsy as fy

from olaf_controller.seating import seating
from olaf_core.experiment.queue import MAX_WINDOW
from olaf_core.experiment.schema import MAX_JOBS
from olaf_core.experiment.topology import MAX_SWITCHES
from olaf_core.plan import FASTEST_BPS, Plan
from olaf_core.program import CARRIER_SESSION, FIRST_SWITCH, LOOP_PORT
from olaf_core.sites import ACCESS_PORT, UPLINK_PORT, Address
from olaf_core.status import Member
from olaf_core.timing import Timing
from olaf_core.wire.lanes import reward_to_wire

Entry = fy.P4TableEntry | fy.P4MulticastGroupEntry | fy.P4CloneSessionEntry

KEYED_TABLES = (
    "clusters", "senders", "neighbours", "interfaces", "sources", "routes", "descendants", "seats",
)  # fmt: skip
KEYLESS_TABLES = ("identity", "limits", "mode", "feedback_settings")
ACTIVITY_PERIOD_US = 1_000_000
RUN_MARK = b"olaf run "
_HOST_DELAY_US = 10_000
_UNLIMITED_WINDOW = 32
_ONE = 65536  # The P4 program's fixed-point 1.


def planned_members(plan: Plan) -> list[Member]:
    """The workers whose addresses the plan already knows."""
    listed = [
        Member(
            job=worker.job,
            cluster=worker.cluster,
            number=worker.number,
            switch_id=plan.switch_id(worker.switch),
            port=plan.sites.switches[worker.switch].port_of(worker.name),
            address=plan.sites.workers[worker.name],
        )
        for worker in plan.workers
        if worker.name in plan.sites.workers
    ]
    return [*listed, *plan.added_workers]


def run_mark(plan: Plan) -> bytes:
    """P4Runtime metadata, which a switch stores with an entry and its program never sees."""
    return RUN_MARK + plan.run_id.encode() if plan.run_id else b""


def is_ours(entry: Entry) -> bool:
    """Groups and sessions with other numbers are a user's own."""
    if isinstance(entry, fy.P4MulticastGroupEntry):
        return entry.multicast_group_id <= MAX_JOBS
    if isinstance(entry, fy.P4CloneSessionEntry):
        return (
            entry.session_id <= MAX_SWITCHES
            or CARRIER_SESSION <= entry.session_id < (MAX_JOBS + 1) << 8
        )
    return True


def switch_entries(plan: Plan, switch: str, members: Iterable[Member], epoch: int) -> list[Entry]:
    """Of two members with one number or one address, the later wins."""
    by_number = {(member.job, member.number): member for member in members}
    by_address = {(m.job, m.switch_id, m.port, m.address.socket): m for m in by_number.values()}
    admitted = [member for member in by_address.values() if _may_enter(plan, member)]
    return [
        identity(plan, switch, epoch),
        _limits(plan, switch),
        _feedback(plan),
        _mode(plan, switch),
        fy.P4CloneSessionEntry(CARRIER_SESSION, replicas=[(UPLINK_PORT, 0)]),
        *_clusters(plan),
        *_next_hops(plan, switch),
        *_ports(plan, switch, admitted),
        *_descendants(plan, switch),
        *_below(plan, switch, admitted),
        *_seats(plan, switch, by_number.values(), admitted),
    ]


def _may_enter(plan: Plan, member: Member) -> bool:
    jobs = plan.experiment.jobs
    return (
        1 <= member.job <= len(jobs)
        and 1 <= member.cluster <= len(jobs[member.job - 1].clusters)
        and UPLINK_PORT != member.port < LOOP_PORT  # No checksum covers what a switch wrote there.
        and (member.job, member.cluster) not in plan.removed_clusters
        and (member.job, member.number) not in plan.removed_workers
    )


def _entry(
    table: str, match: dict[str, int | str], action: str, **args: int | str
) -> fy.P4TableEntry:
    return fy.P4TableEntry(
        table, match=fy.P4TableMatch(match), action=fy.P4TableAction(action, **args)
    )


def _default(table: str, action: str, **args: int) -> Entry:
    return fy.P4TableEntry(table, is_default_action=True, action=fy.P4TableAction(action, **args))


def identity(plan: Plan, switch: str, epoch: int) -> Entry:
    return _default(
        "identity",
        "set_identity",
        switch_id=plan.switch_id(switch),
        epoch=epoch,
        jobs=len(plan.shapes),
        uplink=UPLINK_PORT,
        has_loop=int(plan.experiment.topology.loop),
    )


def _limits(plan: Plan, switch: str) -> Entry:
    link, fixed = plan.uplink(switch), plan.experiment.queue.window
    frame_bits = 8 * plan.jobs[0].sharding.frame_bytes
    service_us = 1e6 * frame_bits / min(link.bottleneck, FASTEST_BPS)
    delay_us = 1000 * (link.delay + link.downward.delay)
    # The switch probes upward from the product that the file implies.
    least = 2 + math.floor(delay_us / service_us)
    if math.isinf(link.bottleneck):
        least = max(least, _UNLIMITED_WINDOW)
    return _default(
        "limits",
        "set_limits",
        capacity=plan.capacity,
        min_window=fixed or min(least, MAX_WINDOW),
        max_window=fixed or MAX_WINDOW,
        timeout_us=round(_HOST_DELAY_US + (fixed or 3) * service_us),
        silence_us=max(Timing.of(job).silence_us for job in plan.jobs) + round(100 * service_us),
    )


def _mode(plan: Plan, switch: str) -> Entry:
    queue = plan.experiment.queue
    if queue.mode == "sync":
        usual_us = max(Timing.of(job).dead_after_us for job in plan.jobs)
        dead_after_us = round(1000 * queue.dead_after) if queue.dead_after else usual_us
        return _default("mode", "use_sync", dead_after_us=dead_after_us)
    if queue.mode == "periodic":
        return _default("mode", "use_periodic", period_us=math.ceil(plan.period_us(switch)))
    if queue.mode == "olaf" and queue.combine != "both":
        return _default("mode", f"use_olaf_{queue.combine}")
    return _default("mode", f"use_{queue.mode}")


def _seats(
    plan: Plan, switch: str, known: Iterable[Member], admitted: Iterable[Member]
) -> Iterator[Entry]:
    if plan.experiment.queue.mode != "sync":
        return
    for (job, cluster), seats in seating(plan, switch, known, admitted).items():
        everyone = sum(seats.values())
        for member, seat in seats.items():
            match: dict[str, int | str] = {"job": job, "cluster": cluster, "member": member}
            yield _entry("seats", match, "take_seat", seat=seat, everyone=everyone)


def _feedback(plan: Plan) -> Entry:
    queue = plan.experiment.queue
    return _default(
        "feedback_settings",
        "set_feedback",
        congested_at=max(math.ceil(queue.congested_at * plan.capacity), 1),
        slot_use=math.ceil(255 * _ONE / plan.capacity),
        counts_workers=int(queue.senders == "workers"),
        activity_period_us=ACTIVITY_PERIOD_US,
        ack_interval_us=round(1000 * queue.ack_interval),
    )


def _clusters(plan: Plan) -> Iterator[Entry]:
    queue, first_key = plan.experiment.queue, 0
    for job in plan.jobs:
        for number, cluster in enumerate(job.settings.clusters, 1):
            threshold = queue.threshold if cluster.threshold is None else cluster.threshold
            entry = _entry(
                "clusters",
                {"job": job.number, "cluster": number},
                "set_cluster",
                first_key=first_key,
                shards=job.sharding.shards,
                quota=cluster.quota or plan.capacity,
                filters=int(threshold != "off"),
                threshold=0 if threshold == "off" else round(threshold * _ONE),
                threshold_floor=reward_to_wire(queue.threshold_floor),
            )
            if (job.number, number) not in plan.removed_clusters:
                yield entry
            first_key += job.sharding.shards


def _next_hops(plan: Plan, switch: str) -> Iterator[Entry]:
    parents = {below.name: below.parent for below in plan.experiment.topology.switches}
    for job in plan.jobs:
        hop = plan.sites.switches[parents[switch]].access if switch in parents else job.site.address
        yield _entry("senders", _sender_key(job.number, UPLINK_PORT, hop), "admit_next_hop")
        yield _neighbour(job.number, 0, hop)


def _ports(plan: Plan, switch: str, members: Iterable[Member]) -> Iterator[Entry]:
    site, switch_id = plan.sites.switches[switch], plan.switch_id(switch)
    below = {ACCESS_PORT, *site.ports.values()}
    below |= {member.port for member in members if member.switch_id == switch_id}
    addresses = dict.fromkeys(below, site.access) | {UPLINK_PORT: plan.sites.uplink_of(switch)}
    for port, address in addresses.items():
        interface = _entry("interfaces", {"port": port}, "set_interface", **address.model_dump())
        yield replace(interface, metadata=run_mark(plan)) if port == UPLINK_PORT else interface
        yield _entry("sources", {"port": port}, "set_source", **address.model_dump())
    for prefix, port in site.routes.items():
        yield _entry("routes", {"destination": prefix}, "forward", port=port)


def _descendants(plan: Plan, switch: str) -> Iterator[Entry]:
    via: dict[str, str] = {}
    for below in plan.experiment.topology.switches:
        if child := below.name if below.parent == switch else via.get(below.parent):
            via[below.name] = child
            yield _entry(
                "descendants",
                {"switch_id": plan.switch_id(below.name)},
                "via_child",
                port=plan.sites.switches[switch].port_of(child),
                switch_id=plan.switch_id(child),
            )


@dataclass
class _Audiences:
    """Who gets a copy of what. A copy's instance is the neighbour that egress addresses it to."""

    sessions: dict[int, list[tuple[int, int]]]
    groups: dict[int, list[tuple[int, int]]]

    def add(self, job: int, member: int, port: int, clusters: Iterable[int]) -> None:
        replica = (port, neighbour_id(job, member))
        self.groups[job].append(replica)
        for cluster in (0, *clusters):
            self.sessions[job << 8 | cluster].append(replica)


def _below(plan: Plan, switch: str, members: Iterable[Member]) -> Iterator[Entry]:
    audiences = _Audiences(defaultdict(list), defaultdict(list))
    for member in members:
        if member.switch_id == plan.switch_id(switch):
            key = _sender_key(member.job, member.port, member.address)
            yield _entry(
                "senders", key, "admit_worker", worker=member.number, cluster=member.cluster
            )
            yield _neighbour(member.job, member.number, member.address)
            audiences.add(member.job, member.number, member.port, [member.cluster])
    for child in plan.experiment.topology.switches:
        if child.parent == switch:
            yield from _child(plan, switch, child.name, audiences)
    for session, replicas in audiences.sessions.items():
        yield fy.P4CloneSessionEntry(session, replicas=replicas)
    for group, replicas in audiences.groups.items():
        yield fy.P4MulticastGroupEntry(group, replicas=replicas)


def _child(plan: Plan, switch: str, child: str, audiences: _Audiences) -> Iterator[Entry]:
    child_id, port = plan.switch_id(child), plan.sites.switches[switch].port_of(child)
    address, member = plan.sites.switches[child].uplink, FIRST_SWITCH + child_id
    for job in plan.jobs:
        key = _sender_key(job.number, port, address)
        yield _entry("senders", key, "admit_child", switch_id=child_id)
        yield _neighbour(job.number, member, address)
        audiences.add(job.number, member, port, range(1, len(job.settings.clusters) + 1))
    # A child has one address for all jobs, so its credits can go by the first job's entry.
    audiences.sessions[child_id].append((port, neighbour_id(1, member)))


def neighbour_id(job: int, member: int) -> int:
    return job << 12 | member


def _neighbour(job: int, member: int, address: Address) -> Entry:
    match: dict[str, int | str] = {"neighbour": neighbour_id(job, member)}
    return _entry("neighbours", match, "set_destination", **address.model_dump())


def _sender_key(job: int, port: int, address: Address) -> dict[str, int | str]:
    return {"port": port, "ip": address.ip, "udp_port": address.udp_port, "job": job}
