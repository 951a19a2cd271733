import queue
import socket
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether

from olaf_switch import (
    Action,
    Datapath,
    Direction,
    Entry,
    Exact,
    InvalidArgumentError,
    Link,
    Replica,
    Switch,
    UdpPort,
)
from tests.switch.samples import program, route, switch_with

CPU = 255
LOOPBACK = 0x7F000001
PATIENCE_S = 20


@pytest.fixture
def new_host():
    with ExitStack() as hosts:

        def new():
            host = hosts.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
            host.bind(("127.0.0.1", 0))
            host.settimeout(PATIENCE_S)
            return host

        yield new


@pytest.fixture
def host(new_host):
    return new_host()


@pytest.fixture
def switch():
    return switch_with("router", cpu_port=CPU)


@pytest.fixture
def packet_ins(switch):
    frames = queue.Queue()
    switch.on_packet_in = frames.put
    return frames


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def to_host(host, payload=b"hello", **ip_fields):
    ip = IP(**{"src": "127.0.0.1", "dst": "127.0.0.1"} | ip_fields)
    ethernet = Ether(src="00:00:00:00:00:00", dst="00:00:00:00:00:00")
    return bytes(ethernet / ip / UDP(dport=host.getsockname()[1]) / payload)


def test_datagrams_cross_the_switch_in_order_and_leave_from_the_egress_port(switch, new_host):
    sender, receiver = new_host(), new_host()
    route(switch, 1, "readdress", 2, LOOPBACK, receiver.getsockname()[1])
    payloads = [bytes([size % 256]) * size for size in (0, 1, 1472, *range(2, 100))]
    datapath = Datapath(switch, [UdpPort(1), UdpPort(2)])
    for payload in payloads:  # More than one batch is waiting when it starts.
        sender.sendto(payload, datapath.address(1))
    with datapath:
        received = [receiver.recvfrom(2000) for _ in payloads]
        assert received == [(payload, datapath.address(2)) for payload in payloads]


def test_a_datagram_is_wrapped_in_headers_that_name_its_sender(switch, new_host, packet_ins):
    route(switch, 1, "forward", CPU)
    with Datapath(switch, [UdpPort(1)]) as datapath:
        for host in (new_host(), new_host()):
            host.sendto(b"odd", datapath.address(1))
            ports = {"sport": host.getsockname()[1], "dport": datapath.address(1)[1]}
            ip = IP(src="127.0.0.1", dst="127.0.0.1", id=0) / UDP(**ports, chksum=0) / b"odd"
            assert packet_ins.get(timeout=PATIENCE_S) == bytes(12) + b"\x08\x00" + bytes(ip)


def test_a_packet_out_leaves_by_a_port_even_with_ip_options(switch, host):
    route(switch, CPU, "forward", 1)
    frame = bytearray(to_host(host, options=b"\x01" * 4))
    frame[24:26] = b"\0\0"  # The program's checksum covers only the first 20 bytes.
    total = sum(int.from_bytes(frame[at : at + 2]) for at in range(14, 34, 2))
    frame[24:26] = (-total % 0xFFFF).to_bytes(2)
    with Datapath(switch, [UdpPort(1)]):
        switch.packet_out(bytes(frame) + b"padding")
        assert host.recv(100) == b"hello"


def test_frames_that_are_not_whole_datagrams_are_dropped_and_counted(switch, host):
    route(switch, CPU, "forward", 1)
    ip = Ether(src="00:00:00:00:00:00", dst="00:00:00:00:00:00") / IP(src="127.0.0.1")
    unsendable = [
        bytes(60),
        bytes(ip / TCP(dport=host.getsockname()[1])),
        to_host(host, flags="MF"),
        to_host(host)[:-1],
        to_host(host)[:40],
    ]
    with Datapath(switch, [UdpPort(1)]) as datapath:
        for frame in [*unsendable, to_host(host, b"good")]:
            switch.packet_out(frame)
        assert host.recv(100) == b"good"
        assert datapath.stats(1).unsendable_packets == len(unsendable)


def test_a_port_does_not_send_to_itself(switch, host):
    route(switch, 1, "forward", 1)
    with Datapath(switch, [UdpPort(1)]) as datapath:
        host.sendto(b"round", datapath.address(1))
        wait_until(lambda: datapath.stats(1).unsendable_packets == 1)
    assert switch.stats().received == 1


def test_sending_to_a_closed_socket_does_not_disturb_the_port(switch, new_host):
    route(switch, CPU, "forward", 1)
    gone, host = new_host(), new_host()
    to_gone = to_host(gone)
    gone.close()
    with Datapath(switch, [UdpPort(1)]):
        for frame in (to_gone, to_gone, to_host(host)):
            switch.packet_out(frame)
        assert host.recv(100) == b"hello"


def test_an_oversized_datagram_is_counted_and_not_cut_short(switch, host):
    route(switch, 1, "readdress", 1, LOOPBACK, host.getsockname()[1])
    with Datapath(switch, [UdpPort(1)]) as datapath:
        host.sendto(bytes(20_000), datapath.address(1))
        host.sendto(b"fine", datapath.address(1))
        assert host.recv(30_000) == b"fine"
        assert datapath.stats(1).oversized_packets == 1


def test_one_frame_may_make_more_copies_than_a_batch_holds(switch, packet_ins):
    route(switch, CPU, "multicast", 1)
    switch.multicast_groups.insert(1, [Replica(CPU, instance) for instance in range(270)])
    with Datapath(switch, []):
        switch.packet_out(bytes(20))
        assert [packet_ins.get(timeout=PATIENCE_S) for _ in range(270)] == [bytes(20)] * 270


def test_a_program_can_be_loaded_and_replaced_while_the_datapath_runs(host):
    switch = Switch()
    with Datapath(switch, [UdpPort(1)]) as datapath:
        host.sendto(b"too early", datapath.address(1))
        wait_until(lambda: datapath.stats(1).inbound.carried_packets == 1)
        for _ in range(2):
            switch.load(program("router"))
            route(switch, 1, "readdress", 1, LOOPBACK, host.getsockname()[1])
            host.sendto(b"in time", datapath.address(1))
            assert host.recv(100) == b"in time"


def test_packets_never_see_half_of_a_changed_entry(switch, new_host):
    sender, first, second = new_host(), new_host(), new_host()
    actions = [
        Action("In.readdress", (port, LOOPBACK, host.getsockname()[1]))
        for port, host in ((1, first), (2, second))
    ]
    route(switch, 1, "readdress", *actions[0].args)
    done = threading.Event()

    def flip():
        while not done.is_set():
            for action in actions:
                switch.table("In.routes").modify(Entry((Exact(1),), action))

    flipper = threading.Thread(target=flip)
    with Datapath(switch, [UdpPort(1), UdpPort(2)]) as datapath:
        flipper.start()
        for _ in range(150):
            sender.sendto(b"x", datapath.address(1))
        done.set()
        flipper.join()
        wait_until(lambda: switch.stats().transmitted == 150)
        for port, host in ((1, first), (2, second)):
            wait_until(
                lambda: sum(datapath.stats(p).outbound.carried_packets for p in (1, 2)) == 150
            )
            for _ in range(datapath.stats(port).outbound.carried_packets):
                assert host.recvfrom(9)[1] == datapath.address(port)


@pytest.mark.parametrize("way", ["inbound", "outbound"])
def test_a_link_delivers_no_sooner_than_its_rate_and_delay_allow(switch, host, way):
    route(switch, 1, "readdress", 1, LOOPBACK, host.getsockname()[1])
    link = Link(**{way: Direction(rate_bps=1e6, delay_us=30_000)})
    with Datapath(switch, [UdpPort(1, link=link)]) as datapath:
        started = time.monotonic()
        for index in range(5):
            host.sendto(bytes([index]) * (1250 - 42), datapath.address(1))
        for index in range(5):
            assert host.recv(2000)[0] == index
            assert time.monotonic() - started >= 0.030 + 0.010 * (index + 1)
        assert getattr(datapath.stats(1), way).carried_bytes == 5 * 1250


def test_a_full_link_drops_the_tail(switch, host):
    link = Link(inbound=Direction(rate_bps=1, buffer_packets=3))
    with Datapath(switch, [UdpPort(1, link=link)]) as datapath:
        for _ in range(10):
            host.sendto(bytes(58), datapath.address(1))
        wait_until(lambda: datapath.stats(1).inbound.overflowed_bytes == 700)
    assert datapath.stats(1).inbound.overflowed_packets == 7


def test_frames_in_flight_do_not_fill_the_buffer(switch, host):
    link = Link(inbound=Direction(delay_us=20_000, buffer_packets=1))
    with Datapath(switch, [UdpPort(1, link=link)]) as datapath:
        for _ in range(50):
            host.sendto(b"x", datapath.address(1))
        wait_until(lambda: datapath.stats(1).inbound.carried_packets == 50)


def test_the_seed_decides_which_frames_a_link_loses(switch, host):
    route(switch, 1, "readdress", 1, LOOPBACK, host.getsockname()[1])

    def survivors(seed):
        link = Link(outbound=Direction(loss=0.25), seed=seed)
        with Datapath(switch, [UdpPort(1, link=link)]) as datapath:
            for index in range(200):
                host.sendto(bytes([index]), datapath.address(1))

            def fates():
                stats = datapath.stats(1).outbound
                return stats.carried_packets, stats.lost_packets

            wait_until(lambda: sum(fates()) == 200)
            return [host.recv(9) for _ in range(fates()[0])]

    first = survivors(1)
    assert 130 < len(first) < 170
    assert survivors(1) == first
    assert survivors(2) != first


def test_a_port_number_is_used_once(switch):
    for ports in ([UdpPort(1), UdpPort(1)], [UdpPort(CPU)]):
        with pytest.raises(InvalidArgumentError, match="already in use"):
            Datapath(switch, ports)


def test_an_address_in_use_is_named(switch, host):
    with pytest.raises(OSError, match=f"port 4 on 127.0.0.1:{host.getsockname()[1]}"):
        Datapath(switch, [UdpPort(4, host.getsockname())])


def test_a_switch_has_one_running_datapath(switch):
    with Datapath(switch, []), pytest.raises(RuntimeError, match="already"), Datapath(switch, []):
        pass


def test_the_example_in_the_manual_runs(monkeypatch):
    root = Path(__file__).parents[2]
    monkeypatch.chdir(root)
    manual = (root / "docs" / "embedded-switch.md").read_text()
    exec(manual.split("```python")[1].split("```")[0], {})
