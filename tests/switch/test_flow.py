import struct
from typing import NamedTuple

import numpy as np
import pytest

from olaf_switch import Frames, InvalidArgumentError, PacketError, Replica, Switch
from olaf_switch.injector import Injector
from tests.switch.samples import switch_with

FORWARD, MULTICAST, INGRESS_CLONE, EGRESS_CLONE, RESUBMIT, RECIRCULATE = range(6)
LOOP, TRUNCATE, EXIT, EGRESS_DROP, FOR_EVER, ASSERT = range(6, 12)
LOOP_PORT, CPU = 7, 255
LAYOUT = struct.Struct("!BHHBBBBBHBBHHQ")
FILLER_BYTES = 256


class Order(NamedTuple):
    op: int
    port: int = 2
    argument: int = 0
    laps: int = 0
    growing: int = 0
    ingresses: int = 0
    egresses: int = 0
    instance_type: int = 0
    rid: int = 0
    kept: int = 0
    lost: int = 0
    ingress_port: int = 0
    length: int = 0
    timestamp: int = 0

    def __bytes__(self):
        return LAYOUT.pack(*self) + b"payload"


@pytest.fixture
def switch():
    return switch_with("flow", loop_ports=[LOOP_PORT], cpu_port=CPU)


def send(switch, order, now_us=0):
    departures = switch.inject(1, bytes(order), now_us)
    assert all(frame.endswith(b"payload") for _, frame in departures)
    return [(port, Order(*LAYOUT.unpack_from(frame))) for port, frame in departures]


def test_packets_are_dropped_until_a_program_is_loaded():
    assert Switch().inject(1, bytes(60)) == []


def test_a_packet_sees_its_port_its_length_and_48_bits_of_time(switch):
    [(port, seen)] = send(switch, Order(FORWARD, port=300), now_us=(1 << 48) + 5)
    assert (port, seen.ingress_port, seen.length, seen.timestamp) == (300, 1, LAYOUT.size + 7, 5)


@pytest.mark.parametrize("order", [Order(FORWARD, port=511), Order(EGRESS_DROP)])
def test_either_control_can_drop(switch, order):
    assert send(switch, order) == []
    assert switch.stats().dropped == 1


def test_multicast_makes_a_copy_for_each_replica_and_keeps_metadata(switch):
    switch.multicast_groups.insert(5, [Replica(3, 10), Replica(3, 11), Replica(4, 0)])
    seen = send(switch, Order(MULTICAST, argument=5))
    assert [(port, copy.rid) for port, copy in seen] == [(3, 10), (3, 11), (4, 0)]
    assert {(copy.instance_type, copy.egresses, copy.lost) for _, copy in seen} == {(5, 1, 1)}


def test_a_deleted_group_or_session_makes_no_copy(switch):
    for lists in (switch.multicast_groups, switch.clone_sessions):
        lists.insert(5, [Replica(3)])
        lists.delete(5)
    assert send(switch, Order(MULTICAST, argument=5)) == []
    assert len(send(switch, Order(INGRESS_CLONE, argument=5))) == 1


def test_an_ingress_clone_is_the_frame_as_it_came_with_only_listed_metadata(switch):
    switch.clone_sessions.insert(0, [Replica(9, 4)])
    (clone_port, clone), (port, original) = send(switch, Order(INGRESS_CLONE))
    assert (clone_port, clone.ingresses, clone.instance_type, clone.rid) == (9, 0, 1, 4)
    assert (clone.kept, clone.lost) == (1, 0)
    assert (port, original.ingresses, original.instance_type, original.lost) == (2, 1, 0, 1)


def test_an_egress_clone_is_the_packet_as_egress_left_it(switch):
    switch.clone_sessions.insert(6, [Replica(8), Replica(9)])
    seen = send(switch, Order(EGRESS_CLONE, argument=6))
    summary = [(port, p.egresses, p.instance_type, p.kept, p.lost) for port, p in seen]
    assert summary == [(2, 1, 0, 1, 1), (8, 2, 2, 1, 0), (9, 2, 2, 1, 0)]


def test_a_resubmitted_packet_forgets_its_changes_but_not_its_listed_metadata(switch):
    [(_, seen)] = send(switch, Order(RESUBMIT), now_us=9)
    assert (seen.ingresses, seen.kept, seen.lost, seen.timestamp) == (1, 2, 1, 0)


def test_recirculation_keeps_changes_and_zeroes_the_timestamp_and_the_port(switch):
    [(_, seen)] = send(switch, Order(RECIRCULATE, laps=3), now_us=9)
    assert (seen.ingresses, seen.kept, seen.lost) == (4, 4, 1)
    assert (seen.timestamp, seen.ingress_port) == (0, 0)


def test_a_looped_frame_is_a_new_packet(switch):
    [(_, seen)] = send(switch, Order(LOOP, laps=3), now_us=9)
    assert (seen.ingresses, seen.kept, seen.timestamp, seen.ingress_port) == (4, 1, 9, LOOP_PORT)


def test_egress_sees_the_length_with_added_headers(switch):
    [(_, seen)] = send(switch, Order(FORWARD, laps=1, growing=1))
    assert seen.length == LAYOUT.size + FILLER_BYTES + 7


def test_a_packet_grows_by_512_bytes_at_most_across_recirculations(switch):
    [(_, frame)] = switch.inject(1, bytes(Order(RECIRCULATE, laps=2, growing=1)))
    assert len(frame) == LAYOUT.size + 7 + 512
    with pytest.raises(PacketError, match="512 bytes"):
        send(switch, Order(RECIRCULATE, laps=3, growing=1))
    assert switch.stats().outgrown == 1


def test_a_loop_port_gives_fresh_room_up_to_the_longest_frame(switch):
    [(_, frame)] = switch.inject(1, bytes(Order(LOOP, laps=6, growing=1)))
    assert len(frame) == LAYOUT.size + 7 + 6 * FILLER_BYTES
    with pytest.raises(PacketError, match="looped back"):
        send(switch, Order(LOOP, laps=60, growing=1))


@pytest.mark.parametrize("length", [0, 10, 1000])
def test_truncate_cuts_the_frame(switch, length):
    [(_, frame)] = switch.inject(1, bytes(Order(TRUNCATE, argument=length)))
    assert len(frame) == min(length, LAYOUT.size + 7)


def test_exit_ends_ingress_but_not_egress(switch):
    [(_, seen)] = send(switch, Order(EXIT, argument=77))
    assert (seen.argument, seen.egresses) == (77, 1)


@pytest.mark.parametrize(("op", "complaint"), [(FOR_EVER, "endless"), (ASSERT, "assert")])
def test_a_packet_that_would_stop_bmv2_is_reported_and_the_switch_goes_on(switch, op, complaint):
    with pytest.raises(PacketError, match=complaint):
        send(switch, Order(op))
    assert switch.stats().endless + switch.stats().aborted == 1
    assert len(send(switch, Order(FORWARD))) == 1


def test_running_out_of_packets_leaks_none(switch):
    replicas = [Replica(3, instance) for instance in range(9000)]
    switch.multicast_groups.insert(1, replicas)
    switch.multicast_groups.insert(2, replicas[:8000])
    with pytest.raises(PacketError, match="endless"):
        send(switch, Order(MULTICAST, argument=1))
    assert [copy.rid for _, copy in send(switch, Order(MULTICAST, argument=2))] == list(range(8000))


def test_a_batch_gives_what_single_calls_give(switch):
    switch.multicast_groups.insert(1, [Replica(3), Replica(4)])
    ops = np.random.default_rng(0).choice([FORWARD, MULTICAST, LOOP, EGRESS_DROP], 600)
    arrivals = [(1, bytes(Order(op, argument=1, laps=1)) * 20, at) for at, op in enumerate(ops)]
    batch = list(switch.inject_batch(Frames.of(arrivals)))
    assert batch == [
        (*out, at) for port, frame, at in arrivals for out in switch.inject(port, frame, at)
    ]


def test_a_batch_of_departures_can_be_sent_in_again(switch):
    switch.clone_sessions.insert(0, [Replica(3)])
    frames = Frames.of([(1, bytes(Order(INGRESS_CLONE, port=n)), n) for n in range(3)])
    expected = list(switch.inject_batch(Frames.of(list(switch.inject_batch(frames)))))
    assert list(switch.inject_batch(switch.inject_batch(frames))) == expected


@pytest.mark.parametrize(
    ("column", "value"), [("offsets", 1), ("offsets", -1), ("lengths", -1), ("ports", 512)]
)
def test_a_batch_that_points_outside_its_data_is_refused(switch, column, value):
    frames = Frames.of([(1, bytes(Order(FORWARD)), 0)])
    getattr(frames, column)[0] = value
    with pytest.raises(InvalidArgumentError):
        switch.inject_batch(frames)


def test_a_packet_out_can_come_back_as_a_packet_in(switch):
    frames = []
    switch.on_packet_in = frames.append
    switch.packet_out(bytes(Order(FORWARD, port=2)))
    switch.packet_out(bytes(Order(FORWARD, port=CPU)))
    assert [Order(*LAYOUT.unpack_from(frame)).ingress_port for frame in frames] == [CPU]


def test_an_interrupted_call_leaves_no_packet_behind(switch, monkeypatch):
    def run_out_of_memory(_):
        raise MemoryError

    switch.multicast_groups.insert(1, [Replica(3, instance) for instance in range(1000)])
    monkeypatch.setattr(Injector, "_grow", run_out_of_memory)
    with pytest.raises(MemoryError):
        send(switch, Order(MULTICAST, argument=1))
    assert len(send(switch, Order(FORWARD))) == 1
