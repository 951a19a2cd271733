"""Reads what waits in a queue. BMv2 serves no registers, so the program answers PEEK packets."""

import asyncio

from pydantic import BaseModel
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from olaf_controller.connection import Connection
from olaf_controller.election import Stream
from olaf_controller.errors import NoProgramError
from olaf_core.errors import RunError
from olaf_core.program import CPU_PORT
from olaf_core.wire import Flag, Kind, Olaf
from olaf_core.wire.lanes import REWARD_UNIT
from olaf_core.wire.layouts import FRAMING_BYTES, OLAF, Layout, Message
from olaf_core.wire.serial import ahead, wrap

_POINTERS = Layout("Olaf", "Peek")
_HEADER = Layout("Segment")
_NO_MAC, _NO_IP = "00:00:00:00:00:00", "0.0.0.0"
_FRAMING = bytes(
    Ether(src=_NO_MAC, dst=_NO_MAC)
    / IP(src=_NO_IP, dst=_NO_IP)
    / UDP(sport=1, dport=1, chksum=0)
    / Olaf(kind=Kind.PEEK, words=0)
)[:FRAMING_BYTES]
_BURST = 32  # BMv2 silently drops what a port's queue of 64 cannot hold.
_ANSWER_S = 5


class WaitingSegment(BaseModel, frozen=True):
    job: int
    cluster: int
    shard: int
    worker: int
    """Its latest contributor."""
    contributors: int
    mean_reward: float | None
    """None if it is unrated."""
    version: int
    generated_us: int
    """On its server's clock."""


class QueueContents(BaseModel, frozen=True):
    waiting: int
    window: int
    in_flight: int
    read_ptr: int
    append_out_addr: int
    write_ptr: int
    append_available_addr: int
    segments: list[WaitingSegment]
    """In the order of leaving. The queue moves on while it is read, so some may be missed."""


async def read_queue(switch: Connection, limit: int) -> QueueContents:
    """The pointers, and up to `limit` segments from the head of the line."""
    if not await switch.runs_program():
        raise NoProgramError(f"the switch at {switch.address} does not run the plan's program")
    async with switch.turn() as stream:  # Only the primary sends and gets packets.
        answers = await _ask(stream, range(min(max(limit, 1), _BURST)), switch.address)
        head = answers[0][0]
        waiting = wrap(head.append_out_addr - head.read_ptr)
        wanted = min(waiting, limit)
        for first in range(_BURST, wanted, _BURST):
            answers += await _ask(stream, range(first, min(first + _BURST, wanted)), switch.address)
    by_place = {ahead(m.read_ptr + m.seq, head.read_ptr): s for m, s in answers if s is not None}
    segments = [by_place[place] for place in sorted(by_place) if place < waiting]
    return QueueContents(**head._asdict(), waiting=waiting, segments=segments[:limit])


async def _ask(
    stream: Stream, positions: range, address: str
) -> list[tuple[Message, WaitingSegment | None]]:
    for position in positions:
        await stream.packet_out(_FRAMING + OLAF.pack(kind=Kind.PEEK, seq=position))
    answers: list[tuple[Message, WaitingSegment | None]] = []
    try:
        async with asyncio.timeout(_ANSWER_S):
            while len(answers) < len(positions):
                datagram = (await stream.packet_in())[FRAMING_BYTES:]
                if len(datagram) >= _POINTERS.size and OLAF.unpack(datagram).kind == Kind.PEEK:
                    answers.append(_parse(datagram))
    except TimeoutError:
        raise RunError(
            f"the switch at {address} answered no PEEK; "
            f"start it with --cpu-port {CPU_PORT}, and keep p4src/peek.p4 in its program"
        ) from None
    return answers


def _parse(datagram: bytes) -> tuple[Message, WaitingSegment | None]:
    answer = _POINTERS.unpack(datagram)
    if len(datagram) < _POINTERS.size + _HEADER.size:
        return answer, None
    header = _HEADER.unpack(datagram, _POINTERS.size)
    mean_reward = header.reward_sum * REWARD_UNIT / max(header.contributors, 1)
    return answer, WaitingSegment(
        **answer._asdict() | header._asdict(),
        mean_reward=None if header.flags & Flag.UNRATED else mean_reward,
    )
