"""The UDP socket of a worker or a server. One system call reads or writes a batch."""

import select
import socket
import sys
import time
from array import array
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from olaf_core.clock import now_us
from olaf_core.datagrams import Datagrams
from olaf_core.errors import InputError
from olaf_core.native import address_of
from olaf_core.socket_calls import BATCH, READ, WRITE, side_of

Peer = tuple[str, int]
_MOST_BATCHES = 16
_BUFFER_BYTES = 4 * 2**20
_CHARGED_BYTES = 2304  # What a datagram of 1,500 bytes takes of that buffer.
_SO_TIMESTAMP = 29


class UdpSocket:
    def __init__(self, address: Peer) -> None:
        self._socket = _bound(address)
        self._doorbell = socket.socketpair()
        self._poll, self._doorbell_poll = select.poll(), select.poll()
        self._poll.register(self._socket, select.POLLIN)
        for poll in (self._poll, self._doorbell_poll):
            poll.register(self._doorbell[0], select.POLLIN)
        self._in, self._out = side_of(self._socket), side_of(self._socket)
        self._arrived, self._stale = Datagrams(BATCH), BATCH
        senders, times_us = np.zeros((2, BATCH), np.int64)
        self._senders, self._times_us = senders.data, times_us.data
        self._places = self._arrived.batch.address, address_of(senders), address_of(times_us)
        self._read_us = now_us()

    @property
    def room(self) -> int:
        """About how many full datagrams may wait before the kernel drops any."""
        return self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // _CHARGED_BYTES

    def close(self) -> None:
        self._in.descriptor = self._out.descriptor = -1  # Its number may go to another file.
        for end in (self._socket, *self._doorbell):
            end.close()

    def wait(self, timeout_us: float) -> None:
        """Until a datagram arrives, another thread interrupts, or the time is up."""
        self._await(self._poll, timeout_us)

    def sleep(self, timeout_us: float) -> None:
        """The same, but datagrams do not end it."""
        self._await(self._doorbell_poll, timeout_us)

    def interrupt(self) -> None:
        with suppress(BlockingIOError):
            self._doorbell[1].send(b"!", socket.MSG_DONTWAIT)

    def read(self) -> Datagrams:
        """A batch of what has arrived, which the next call overwrites."""
        self._stale = READ.call(self._in.address, self._stale, *self._places)
        return self._arrived

    def sender_of(self, index: int) -> Peer:
        """Of a datagram in the last batch."""
        return _peer_of(self._senders[index])

    def arrivals_from(self, peer: Peer) -> list[tuple[bytes, int]]:
        """Empties the socket, short of a flood. Each datagram comes with its time of arrival."""
        arrivals, number, earliest_us = [], _number_of(peer), self._read_us
        for _ in range(_MOST_BATCHES):
            datagrams = self.read()
            wall_us, self._read_us = time.time_ns() // 1000, now_us()
            for index in range(self._stale):
                if self._senders[index] == number:
                    age_us = max(wall_us - self._times_us[index], 0)
                    arrivals.append((datagrams[index], max(self._read_us - age_us, earliest_us)))
            if self._stale < BATCH:
                break
        return arrivals

    def send(self, datagrams: Sequence[bytes], peer: Peer) -> None:
        """A full buffer or a link that is down loses datagrams, as the network may."""
        for first in range(0, len(datagrams), BATCH):
            some = datagrams[first : first + BATCH]
            data, lengths = b"".join(some), array("q", map(len, some))
            WRITE.call(self._out.address, data, *lengths.buffer_info(), _number_of(peer))

    def _await(self, poll: "select.poll", timeout_us: float) -> None:
        for descriptor, _ in poll.poll(max(timeout_us, 0) / 1000):
            if descriptor == self._doorbell[0].fileno():
                self._doorbell[0].recv(4096)


def _bound(address: Peer) -> socket.socket:
    if sys.platform != "linux":
        raise InputError("workers and servers need Linux; use a VM or docker")
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    for buffer in (socket.SO_RCVBUF, socket.SO_SNDBUF):
        udp.setsockopt(socket.SOL_SOCKET, buffer, _BUFFER_BYTES)
    udp.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
    try:
        udp.bind(address)
    except OSError as error:
        udp.close()
        raise InputError(
            f"cannot listen on UDP {address[0]}:{address[1]}: {error.strerror}; "
            "use an address of this machine, and a free port"
        ) from None
    return udp


@lru_cache(64)
def _number_of(peer: Peer) -> int:
    """Its port and its host as they lie in memory, in network order."""
    return int.from_bytes(peer[1].to_bytes(2) + socket.inet_aton(peer[0]), "little")


@lru_cache(64)
def _peer_of(number: int) -> Peer:
    packed = number.to_bytes(6, "little")
    return socket.inet_ntoa(packed[2:]), int.from_bytes(packed[:2])
