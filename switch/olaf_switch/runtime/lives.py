"""How packets are made, and how those that end early are counted."""

from olaf_switch.native.libc import memcpy, memset
from olaf_switch.native.memory import Bytes
from olaf_switch.runtime.engine import Engine
from olaf_switch.runtime.events import EventKind, Outcome, record
from olaf_switch.runtime.packet import Fault, Packet, Requests
from olaf_switch.runtime.pool import acquire

MAX_PASSES = 1 << 17
"""Through ingress or egress, for one frame and all that descends from it."""
MAX_PACKETS = 1 << 13
"""Alive at once."""


def own_buffer(engine: Engine, packet: Packet) -> Bytes:
    return Bytes(packet) + engine.buffer_offset


def new_packet(engine: Engine) -> Packet | None:
    node = acquire(engine.packets)
    if node is None:
        _give_up(engine)
        return None
    return Packet(node)


def descendant(engine: Engine, parent: Packet) -> Packet | None:
    """A packet with its parent's frame and limits, whose headers and metadata are yet to be set."""
    packet = new_packet(engine)
    if packet is not None:
        memcpy(packet, parent, Packet.SIZE)
        memset(packet.requests, 0, Requests.SIZE)
    return packet


def may_pass(engine: Engine) -> bool:
    if engine.passes_left == 0:
        _give_up(engine)
    engine.passes_left -= 1
    return engine.passes_left >= 0


def _give_up(engine: Engine) -> None:
    """Drop all that descends from the current frame, and count that once."""
    if engine.passes_left >= 0:
        failed(engine, Fault.ENDLESS)
    engine.passes_left = -1


def drop(engine: Engine) -> None:
    record(engine.log, EventKind.OUTCOME, Outcome.DROP, 0, 0)
    engine.tally.dropped += 1


def failed(engine: Engine, fault: int) -> bool:
    if fault == Fault.NONE:
        return False
    record(engine.log, EventKind.OUTCOME, Outcome.FAULT, fault, 0)
    engine.fault = fault
    if fault == Fault.OUTGROWN:
        engine.tally.outgrown += 1
    elif fault == Fault.ENDLESS:
        engine.tally.endless += 1
    else:
        engine.tally.aborted += 1
    return True
