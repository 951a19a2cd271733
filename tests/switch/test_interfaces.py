"""Each test runs in a network namespace of its own, so no frame can leave the machine."""

import ctypes
import os
import queue
import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from olaf_switch import Datapath, InterfacePort, UdpPort
from tests.switch.samples import route, switch_with

CLONE_NEWNET = 0x40000000
EXPERIMENTAL = b"\x88\xb5"
MACS = bytes.fromhex("020000000001 020000000002")


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@pytest.fixture(autouse=True)
def namespace():
    libc, home = ctypes.CDLL(None), os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    with ExitStack() as undo:
        undo.callback(os.close, home)
        if not shutil.which("ip") or libc.unshare(CLONE_NEWNET):
            pytest.skip("needs iproute2 and the right to make a network namespace")
        undo.callback(libc.setns, home, CLONE_NEWNET)
        if (no_ipv6 := Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")).exists():
            no_ipv6.write_text("1")
        ip("link set lo up")
        for number in (1, 2):
            ip(f"link add port{number} up type veth peer name host{number}")
            ip(f"link set host{number} up")
        yield


def raw_socket(name):
    opened = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    opened.bind((name, 3))
    opened.settimeout(20)
    return opened


def test_frames_cross_between_interfaces_and_none_is_read_twice():
    switch = switch_with("router")
    route(switch, 1, "forward", 2)
    route(switch, 2, "forward", 1)
    frames = [MACS + EXPERIMENTAL + bytes([size % 256]) * size for size in (1, 1500, *range(50))]
    ports = [InterfacePort(1, "port1"), InterfacePort(2, "port2")]
    with raw_socket("host1") as one, raw_socket("host2") as two, Datapath(switch, ports):
        with raw_socket("port1") as bystander:
            bystander.send(frames[0])
            assert one.recv(2000) == frames[0]
        for sender, receiver in ((one, two), (two, one)):
            for frame in frames:
                sender.send(frame)
            assert [receiver.recv(2000) for _ in frames] == frames
    assert switch.stats().received == 2 * len(frames)


def test_the_program_sees_a_vlan_tag_that_the_kernel_took_off():
    switch, seen = switch_with("router", cpu_port=9), queue.Queue()
    route(switch, 1, "forward", 9)
    switch.on_packet_in = seen.put
    with raw_socket("host1") as host, Datapath(switch, [InterfacePort(1, "port1")]):
        for tag in (b"\x81\x00\x20\x07", b"", b"\x88\xa8\x00\x00"):
            host.send(frame := MACS + tag + EXPERIMENTAL + bytes(50))
            assert seen.get(timeout=20) == frame


def test_a_port_on_loopback_sends_nowhere_else():
    ip("address add 192.0.2.1/24 dev host1")
    switch = switch_with("router")
    with ExitStack() as stack:
        near, far = (stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(2))
        near.bind(("127.0.0.1", 5000))
        far.bind(("192.0.2.1", 5000))
        near.settimeout(20)
        route(switch, 1, "readdress", 1, 0xC0000201, 5000)
        route(switch, 2, "readdress", 1, 0x7F000001, 5000)
        datapath = stack.enter_context(Datapath(switch, [UdpPort(1), UdpPort(2)]))
        near.sendto(b"far", datapath.address(1))
        near.sendto(b"near", datapath.address(2))
        assert near.recv(9) == b"near"
        datapath.close()
        assert datapath.stats(1).unsendable_packets == 1


def test_a_missing_interface_is_named():
    with pytest.raises(OSError, match="port 1 on absent0"):
        Datapath(switch_with("router"), [InterfacePort(1, "absent0")])
