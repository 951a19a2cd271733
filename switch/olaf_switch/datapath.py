"""Connects a switch to its ports, and runs the native packet loop on a thread."""

import logging
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any, Self

from olaf_switch import channels
from olaf_switch.errors import InvalidArgumentError, NotFoundError, UnsupportedError
from olaf_switch.native.library import Library
from olaf_switch.native.memory import Bytes, Code, Pointer, Words
from olaf_switch.ports import Link, Port, PortStats
from olaf_switch.runtime.linux import POLLIN, PollEntry
from olaf_switch.runtime.loop import Loop, run_loop
from olaf_switch.runtime.packet import BUFFER_BYTES, PORT_COUNT
from olaf_switch.runtime.sockets import Channel, Medium
from olaf_switch.switch import Switch, check_port

_OUTBOX_FRAMES = 256
_OUTBOX_BYTES = 1 << 19
_log = logging.getLogger(__name__)


@cache
def _entry_point() -> Code:
    def build() -> Any:
        from olaf_switch.native.translator import export  # Not needed when the cache is warm.

        return export(run_loop)

    return Library(b"packet loop", build)["run_loop"]


class Datapath:
    """Opens its ports when it is made, and forwards packets within a `with` block."""

    def __init__(self, switch: Switch, ports: Sequence[Port]) -> None:
        if sys.platform != "linux":
            raise UnsupportedError("ports on systems other than Linux")
        _check_numbers(switch, ports)
        self._switch, self._run = switch, _entry_point()
        self._threads: list[threading.Thread] = []
        self._channels: dict[int, Channel] = {}
        self._sockets: dict[int, socket.socket] = {}
        self._set_up_loop(len(ports) + 1)
        with ExitStack() as opened:
            for port in ports:
                self._connect(
                    port.number, opened.enter_context(channels.open_socket(port)), port.link
                )
            self._cpu, cpu_end = map(opened.enter_context, _socket_pair())
            if switch.cpu_port is not None:
                self._connect(switch.cpu_port, cpu_end, None)
            self._stop, stop_end = map(opened.enter_context, _socket_pair())
            self._poll(self._loop.channel_count, stop_end)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        if self._threads or self._stop.fileno() < 0:
            raise RuntimeError("a Datapath runs only once")
        if self._switch._to_datapath:
            self.close()
            raise RuntimeError("this switch already has a running Datapath")
        self._threads = [
            threading.Thread(target=self._forward, name="packet loop", daemon=True),
            threading.Thread(target=self._deliver_packet_ins, name="packet in", daemon=True),
        ]
        self._switch._to_datapath = self._send_packet_out
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop, and close the ports. Frames still on a link are lost."""
        if self._threads:
            self._switch._to_datapath = None
            self._stop.send(b"stop")
            self._threads[0].join()
            self._cpu.shutdown(socket.SHUT_RDWR)
            self._threads[1].join()
            self._threads = []
        self._opened.close()

    def address(self, number: int) -> tuple[str, int]:
        """Where a UDP port listens."""
        if self._channel(number).medium != Medium.UDP:
            raise InvalidArgumentError(f"port {number} is not a UDP port")
        host, udp_port = self._sockets[number].getsockname()
        return host, udp_port

    def stats(self, number: int) -> PortStats:
        return channels.read_stats(self._channel(number))

    def _channel(self, number: int) -> Channel:
        if number not in self._channels:
            raise NotFoundError(f"there is no port {number}")
        return self._channels[number]

    def _set_up_loop(self, most_channels: int) -> None:
        loop = self._loop = Loop.allocate()
        loop.mount = self._switch._mount
        loop.channels = all_channels = Channel.allocate(most_channels)
        loop.channel_of_port = channel_of_port = Words.allocate(PORT_COUNT)
        loop.polled = polled = PollEntry.allocate(most_channels + 1)
        outbox = loop.outbox
        outbox.data = data = Bytes.allocate(_OUTBOX_BYTES)
        outbox.data_capacity, outbox.capacity = _OUTBOX_BYTES, _OUTBOX_FRAMES
        columns = [Words.allocate(_OUTBOX_FRAMES) for _ in range(4)]
        outbox.offsets, outbox.lengths, outbox.ports, outbox.times_us = columns
        self._memory: list[Pointer] = [all_channels, channel_of_port, polled, data, *columns]

    def _connect(self, number: int, opened: socket.socket, link: Link | None) -> None:
        loop = self._loop
        channel = loop.channels + loop.channel_count
        self._memory += channels.set_up(channel, number, opened, link)
        self._channels[number], self._sockets[number] = channel, opened
        self._poll(loop.channel_count, opened)
        loop.channel_of_port[number] = channel.address
        loop.channel_count += 1

    def _poll(self, index: int, opened: socket.socket) -> None:
        entry = self._loop.polled + index
        entry.descriptor, entry.events = opened.fileno(), POLLIN

    def _forward(self) -> None:
        self._run(self._loop)

    def _send_packet_out(self, frame: bytes) -> None:
        with suppress(OSError):  # The datapath has just stopped.
            self._cpu.send(frame)

    def _deliver_packet_ins(self) -> None:
        while True:
            frame = self._cpu.recv(BUFFER_BYTES)
            if not frame and not self._threads[0].is_alive():
                return
            try:
                if handler := self._switch.on_packet_in:
                    handler(frame)
            except Exception:
                _log.exception("the packet-in handler failed")


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    for end in pair:
        end.setblocking(True)  # Whatever the process's default timeout.
        channels.enlarge_buffers(end)
    return pair


def _check_numbers(switch: Switch, ports: Sequence[Port]) -> None:
    taken = {*switch.loop_ports, switch.cpu_port}
    for port in ports:
        if check_port(port.number) in taken:
            raise InvalidArgumentError(f"port {port.number} is already in use on this switch")
        taken.add(port.number)
