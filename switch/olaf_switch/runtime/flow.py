"""simple_switch's packet flow: what happens between the program's stages.

A frame runs to completion. After each ingress pass, all that it produced goes through egress;
then come resubmitted and recirculated packets, and last those from loop ports.
"""

from olaf_switch.native.libc import memcpy
from olaf_switch.native.memory import Bytes
from olaf_switch.runtime.engine import Copies, Copy, Engine
from olaf_switch.runtime.events import EventKind, Outcome, record
from olaf_switch.runtime.lives import (
    MAX_PASSES,
    descendant,
    drop,
    failed,
    may_pass,
    new_packet,
    own_buffer,
)
from olaf_switch.runtime.outbox import Outbox, commit, has_room
from olaf_switch.runtime.packet import (
    CLONE_SESSION_COUNT,
    DROP_PORT,
    GROWTH_BYTES,
    MAX_FRAME_BYTES,
    MULTICAST_GROUP_COUNT,
    PORT_COUNT,
    Fault,
    InstanceType,
    Packet,
)
from olaf_switch.runtime.pool import pop, push, release


def admit(engine: Engine, port: int, frame: Bytes, length: int) -> None:
    """Start on a frame, whose bytes must stay put until `advance` is done with it."""
    engine.tally.received += 1
    engine.passes_left = MAX_PASSES
    record(engine.log, EventKind.ARRIVAL, engine.tally.received, 0, 0)
    packet = new_packet(engine)
    if packet is not None:
        _arrive(engine, packet, port, frame, length)


def advance(engine: Engine, outbox: Outbox) -> bool:
    """Work until nothing is left (true), or until the outbox must be emptied first."""
    while has_room(outbox):
        node = pop(engine.for_egress)
        if node is not None:
            if may_pass(engine):
                _egress(engine, Packet(node), outbox)
            if Packet(node) is not engine.current:
                release(engine.packets, node)
            continue
        if engine.current is not None:
            release(engine.packets, engine.current)
            engine.current = None
        node = pop(engine.looped if engine.recirculated.head is None else engine.recirculated)
        if node is None:
            return True
        engine.current = Packet(node)
        if may_pass(engine):
            _ingress(engine, Packet(node))
    return False


def _arrive(engine: Engine, packet: Packet, port: int, frame: Bytes, length: int) -> None:
    engine.stages.clear(packet)
    packet.frame = frame
    packet.frame_length = length
    packet.arrival_port = port
    packet.length_limit = length + GROWTH_BYTES
    packet.standard.ingress_port = port
    packet.standard.packet_length = length
    packet.standard.ingress_global_timestamp = engine.now_us
    push(engine.looped, packet)


def _ingress(engine: Engine, packet: Packet) -> None:
    standard = packet.standard
    record(
        engine.log, EventKind.INGRESS, packet.arrival_port, standard.instance_type, engine.now_us
    )
    packet.tracked_length = packet.frame_length
    if failed(engine, engine.stages.parse(packet, engine.state, engine)):
        return
    if failed(engine, engine.stages.ingress(packet, engine.state, engine)):
        return
    if packet.requests.clone_session:
        _clone_from_ingress(engine, packet)
    group = standard.mcast_grp % MULTICAST_GROUP_COUNT
    if packet.requests.resubmit_fields:
        _resubmit(engine, packet)
    elif group:
        record(engine.log, EventKind.OUTCOME, Outcome.MULTICAST, group, 0)
        standard.instance_type = InstanceType.REPLICATED
        if engine.multicast_groups[group]:
            _replicate(engine, packet, Copies(engine.multicast_groups[group]))
    elif standard.egress_spec == DROP_PORT or standard.priority:
        drop(engine)
    else:
        standard.instance_type = InstanceType.NORMAL
        _enqueue(engine, packet, standard.egress_spec % PORT_COUNT)
        record(engine.log, EventKind.OUTCOME, Outcome.UNICAST, packet.port, 0)


def _egress(engine: Engine, packet: Packet, outbox: Outbox) -> None:
    standard = packet.standard
    record(engine.log, EventKind.EGRESS, packet.port, standard.instance_type, engine.now_us)
    standard.egress_global_timestamp = engine.now_us
    standard.egress_port = packet.port
    standard.egress_spec = 0
    standard.packet_length = packet.tracked_length
    if failed(engine, engine.stages.egress(packet, engine.state, engine)):
        return
    if packet.requests.clone_session:
        _clone_from_egress(engine, packet)
    if standard.egress_spec == DROP_PORT:
        drop(engine)
    elif packet.requests.recirculate_fields:
        _recirculate(engine, packet)
    elif engine.is_loop_port[packet.port]:
        _loop_back(engine, packet)
    elif _deparse(engine, packet, outbox.data + outbox.data_used):
        record(engine.log, EventKind.OUTCOME, Outcome.TRANSMIT, packet.port, 0)
        commit(outbox, packet.port, _wire_length(packet), engine.now_us)
        engine.tally.transmitted += 1


def _clone_from_ingress(engine: Engine, packet: Packet) -> None:
    """The clone is the frame as it came in, parsed again."""
    copies = _take_clone_request(engine, packet)
    if copies is None:
        return
    clone = descendant(engine, packet)
    if clone is None:
        return
    engine.stages.clear(clone)
    clone.tracked_length = packet.frame_length
    clone.standard.ingress_port = packet.arrival_port
    if not failed(engine, engine.stages.parse(clone, engine.state, engine)):
        engine.stages.preserve(clone, packet, packet.requests.clone_fields)
        clone.standard.instance_type = InstanceType.INGRESS_CLONE
        _replicate(engine, clone, copies)
    release(engine.packets, clone)


def _clone_from_egress(engine: Engine, packet: Packet) -> None:
    """The clone has the headers as egress left them."""
    copies = _take_clone_request(engine, packet)
    if copies is None:
        return
    clone = descendant(engine, packet)
    if clone is None:
        return
    engine.stages.copy(clone, packet)
    engine.stages.preserve(clone, packet, packet.requests.clone_fields)
    clone.standard.instance_type = InstanceType.EGRESS_CLONE
    _replicate(engine, clone, copies)
    release(engine.packets, clone)


def _take_clone_request(engine: Engine, packet: Packet) -> Copies | None:
    session = packet.requests.clone_session % CLONE_SESSION_COUNT
    packet.requests.clone_session = 0
    record(engine.log, EventKind.OUTCOME, Outcome.CLONE, session, 0)
    return Copies(engine.clone_sessions[session]) if engine.clone_sessions[session] else None


def _replicate(engine: Engine, packet: Packet, copies: Copies) -> None:
    if packet.standard.priority:  # simple_switch has one queue per port.
        drop(engine)
        return
    for index in range(copies.count):
        replica = descendant(engine, packet)
        if replica is None:
            return
        copy = Copy(copies + 1) + index
        engine.stages.copy(replica, packet)
        replica.standard.egress_rid = copy.instance
        _enqueue(engine, replica, copy.port)


def _resubmit(engine: Engine, packet: Packet) -> None:
    again = descendant(engine, packet)
    if again is not None:
        record(engine.log, EventKind.OUTCOME, Outcome.RESUBMIT, 0, 0)
        memcpy(own_buffer(engine, again), packet.frame, packet.frame_length)
        _reenter(engine, again, packet, packet.requests.resubmit_fields)
        again.standard.instance_type = InstanceType.RESUBMITTED


def _recirculate(engine: Engine, packet: Packet) -> None:
    again = descendant(engine, packet)
    if again is None:
        return
    if _deparse(engine, packet, own_buffer(engine, again)):
        record(engine.log, EventKind.OUTCOME, Outcome.RECIRCULATE, 0, 0)
        _reenter(engine, again, packet, packet.requests.recirculate_fields)
        again.standard.instance_type = InstanceType.RECIRCULATED
    else:
        release(engine.packets, again)


def _reenter(engine: Engine, again: Packet, packet: Packet, field_list: int) -> None:
    engine.stages.clear(again)
    engine.stages.preserve(again, packet, field_list)
    again.frame = own_buffer(engine, again)
    again.frame_length = packet.frame_length
    again.standard.packet_length = packet.frame_length
    push(engine.recirculated, again)


def _loop_back(engine: Engine, packet: Packet) -> None:
    again = new_packet(engine)
    if again is None:
        return
    if _deparse(engine, packet, own_buffer(engine, again)):
        length = _wire_length(packet)
        if not failed(engine, Fault.OUTGROWN if length > MAX_FRAME_BYTES else Fault.NONE):
            record(engine.log, EventKind.OUTCOME, Outcome.TRANSMIT, packet.port, 0)
            _arrive(engine, again, packet.port, own_buffer(engine, again), length)
            return
    release(engine.packets, again)


def _enqueue(engine: Engine, packet: Packet, port: int) -> None:
    packet.port = port
    packet.standard.enq_timestamp = engine.now_us
    push(engine.for_egress, packet)


def _deparse(engine: Engine, packet: Packet, target: Bytes) -> bool:
    return not failed(engine, engine.stages.deparse(packet, engine.state, engine, target))


def _wire_length(packet: Packet) -> int:
    limit = packet.requests.truncated_length
    return min(packet.frame_length, limit - 1) if limit else packet.frame_length
