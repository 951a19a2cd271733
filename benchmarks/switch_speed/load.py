"""The packets that every contender gets, and the tables that admit them."""

import asyncio
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Ether
from scapy.packet import Packet

from olaf_controller.counters import CounterReader
from olaf_controller.entries import planned_members, switch_entries
from olaf_controller.install import connect, reconcile
from olaf_core.experiment import Experiment
from olaf_core.model import ModelShape
from olaf_core.plan import make_plan
from olaf_core.program import Program
from olaf_core.sites import UPLINK_PORT, Address, ServerSite, Sites, SwitchSite
from olaf_core.wire import Ack, Flag, Olaf, Segment
from olaf_core.wire.layouts import ACK, FRAMING_BYTES, SEGMENT
from olaf_switch import Frames

LANES = 640
SEGMENTS_PER_ACK = 8
_EPOCH = 1
_SWITCH = Address(ip="10.0.0.1", udp_port=9000, mac="02:00:00:00:00:01")
_SERVER = Address(ip="10.0.0.2", udp_port=9000, mac="02:00:00:00:00:02")
_WORKER = Address(ip="10.0.0.3", udp_port=9000, mac="02:00:00:00:00:03")


@dataclass(frozen=True)
class Workload:
    name: str
    departures_per_ack: int
    window: int
    burst_acks: int
    """Two bursts may be under way, and their departures must fit BMv2's egress queue of 64."""
    slots: int = 256


MERGING = Workload("merging", departures_per_ack=1, window=4, burst_acks=16)
PASSING = Workload("passing", departures_per_ack=SEGMENTS_PER_ACK, window=48, burst_acks=3)


class Load:
    """One burst of frames: full segments, an ACK after every eighth, and last an ARP request.

    All come in by one port, so that every contender gets them in the same order.
    """

    def __init__(self, workload: Workload, acks: int) -> None:
        self.workload, self.segments = workload, acks * SEGMENTS_PER_ACK
        self._rng = np.random.default_rng(1)
        self._shards = self._rng.permutation(workload.slots)
        self._bursts = 0
        ack = _frame(_SERVER, Olaf(cluster=1, server_epoch=_EPOCH, epoch=_EPOCH) / Ack())
        arp = ARP(hwsrc=_WORKER.mac, psrc=_WORKER.ip, pdst=_SWITCH.ip)
        marker = bytes(Ether(src=_WORKER.mac, dst=_SWITCH.mac) / arp)
        group = [*(self._segment() for _ in range(SEGMENTS_PER_ACK)), ack]
        self.greeting = ack
        self.frames = Frames.of((UPLINK_PORT, frame, 0) for frame in [*group * acks, marker])
        data, segment_bytes, group_bytes = self.frames.data, len(group[0]), sum(map(len, group))
        shape, strides = (acks, SEGMENTS_PER_ACK), (group_bytes, segment_bytes)
        self._heads = np.ndarray(shape, SEGMENT.dtype, data, FRAMING_BYTES, strides)
        first_ack = SEGMENTS_PER_ACK * segment_bytes + FRAMING_BYTES
        self._acks = np.ndarray((acks,), ACK.dtype, data, first_ack, (group_bytes,))

    def advance(self) -> None:
        """Rewrites the frames into the next burst."""
        seqs = self._bursts * self.segments + np.arange(self.segments).reshape(self._heads.shape)
        self._heads["seq"] = seqs
        self._heads["shard"] = self._shards[seqs % len(self._shards)]
        acks = seqs[:, 0] // SEGMENTS_PER_ACK + 1
        self._acks["seq"] = acks * self.workload.departures_per_ack
        self._bursts += 1

    def _segment(self) -> bytes:
        header = Olaf(cluster=1, worker=1, server_epoch=_EPOCH, epoch=_EPOCH)
        lanes = self._rng.integers(0, 1001, LANES)
        return _frame(_WORKER, header / Segment(flags=Flag.CUMULATIVE, bias=500, lanes=lanes))


def _frame(sender: Address, message: Packet) -> bytes:
    ethernet, ip = Ether(src=sender.mac, dst=_SWITCH.mac), IP(src=sender.ip, dst=_SWITCH.ip)
    udp = UDP(sport=sender.udp_port, dport=_SWITCH.udp_port, chksum=0)
    return bytes(ethernet / ip / udp / message)


def install(grpc: str, program: Program, workload: Workload) -> None:
    # The slow link exists only in the plan, where it puts every timeout beyond the run's end.
    experiment = Experiment.model_validate(
        {
            "jobs": [{"clusters": 1, "workers": 1}],
            "queue": {"window": workload.window},
            "topology": {"bottleneck": "10kbit"},
        }
    )
    site = SwitchSite(grpc=grpc, uplink=_SWITCH, access=_SWITCH, ports={"j1w1": UPLINK_PORT})
    servers = (ServerSite(address=_SERVER, grpc=grpc),)
    sites = Sites(switches={"s1": site}, servers=servers, workers={"j1w1": _WORKER})
    plan = make_plan(experiment, [ModelShape(workload.slots * LANES)], sites, program.json)

    async def write() -> None:
        async with connect(grpc, program) as switch:
            await reconcile(switch, switch_entries(plan, "s1", planned_members(plan), _EPOCH))

    asyncio.run(write())


def check_work(grpc: str, program: Program, workload: Workload, segments: int) -> None:
    """A switch that dropped segments would only look fast."""
    with closing(CounterReader(grpc, program)) as reader:
        counts: Counter[str] = +reader.by_job()[1]
    due = segments * workload.departures_per_ack // SEGMENTS_PER_ACK
    if counts["appended"] + counts["merged"] != segments or abs(counts["departed"] - due) > 48:
        raise SystemExit(f"of {segments} segments {due} should have left, but: {dict(counts)}")
