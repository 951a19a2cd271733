"""The UDP socket of a worker or a server. One system call reads or writes a batch."""

import select
import socket
import sys
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from olaf_core.datagrams import ROOM_BYTES, Batch, Datagrams, datagram_at
from olaf_core.errors import InputError
from olaf_core.native import Compiled, pointer_to
from olaf_switch.native.libc import recvmmsg, sendmmsg
from olaf_switch.native.memory import Bytes, Struct, Words
from olaf_switch.runtime.linux import AF_INET, MSG_DONTWAIT, IoVector, Message, SocketAddress

Peer = tuple[str, int]
BATCH = 256
"""The most that is read at once, so that a flood cannot starve the timers."""
_BUFFER_BYTES = 4 * 2**20


class _Side(Struct):
    """What the system call needs to read a batch, or to write one."""

    descriptor: int
    messages: Message
    vectors: IoVector
    peers: SocketAddress


def _aim(side: _Side, index: int, data: Bytes, length: int) -> None:
    message = side.messages + index
    message.name = side.peers + index
    message.name_length = SocketAddress.SIZE
    message.vectors = side.vectors + index
    message.vector_count = 1
    message.vectors.base = data
    message.vectors.length = length


def _read(side: _Side, batch: Batch, stale: int, senders: Words) -> int:
    """The kernel has written to the first `stale` messages, or they are new."""
    for index in range(stale):
        _aim(side, index, datagram_at(batch, index), ROOM_BYTES)
    batch.count = max(recvmmsg(side.descriptor, side.messages, BATCH, MSG_DONTWAIT, None), 0)
    for index in range(batch.count):
        batch.lengths[index] = (side.messages + index).length
        senders[index] = (side.peers + index).host << 16 | (side.peers + index).port
    return batch.count


def _write(side: _Side, data: Bytes, lengths: Words, count: int, receiver: int) -> None:
    for index in range(count):
        _aim(side, index, data, lengths[index])
        data += lengths[index]
        peer = side.peers + index
        peer.family = AF_INET
        peer.host = receiver >> 16
        peer.port = receiver & 0xFFFF
    sendmmsg(side.descriptor, side.messages, count, MSG_DONTWAIT)


_READ, _WRITE = Compiled(_read), Compiled(_write)


class UdpSocket:
    def __init__(self, address: Peer) -> None:
        self._socket = _bound(address)
        self._doorbell = socket.socketpair()
        self._poll, self._doorbell_poll = select.poll(), select.poll()
        self._poll.register(self._socket, select.POLLIN)
        for poll in (self._poll, self._doorbell_poll):
            poll.register(self._doorbell[0], select.POLLIN)
        self._in, self._out = _side_of(self._socket), _side_of(self._socket)
        self._arrived, self._stale = Datagrams(BATCH), BATCH
        senders = np.zeros(BATCH, np.int64)
        self._senders, self._senders_at = senders.data, pointer_to(Words, senders).address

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
        batch = self._arrived.batch.address
        self._stale = _READ.call(self._in.address, batch, self._stale, self._senders_at)
        return self._arrived

    def sender_of(self, index: int) -> Peer:
        """Of a datagram in the last batch."""
        return _peer_of(self._senders[index])

    def waiting(self) -> Iterator[tuple[bytes, Peer]]:
        return zip(self.read(), map(_peer_of, self._senders), strict=False)

    def send(self, datagrams: Sequence[bytes], peer: Peer) -> None:
        """A full buffer or a link that is down loses datagrams, as the network may."""
        for first in range(0, len(datagrams), BATCH):
            some = datagrams[first : first + BATCH]
            data, lengths = array("B", b"".join(some)), array("q", map(len, some))
            where = data.buffer_info()[0], *lengths.buffer_info()
            _WRITE.call(self._out.address, *where, _number_of(peer))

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
    try:
        udp.bind(address)
    except OSError as error:
        udp.close()
        raise InputError(
            f"cannot listen on UDP {address[0]}:{address[1]}: {error.strerror}; "
            "use an address of this machine, and a free port"
        ) from None
    return udp


def _side_of(udp: socket.socket) -> _Side:
    side = _Side.allocate()
    parts = Message.allocate(BATCH), IoVector.allocate(BATCH), SocketAddress.allocate(BATCH)
    side.messages, side.vectors, side.peers = parts
    side.descriptor, side.owner = udp.fileno(), (side.owner, parts)
    return side


@lru_cache(64)
def _number_of(peer: Peer) -> int:
    """Its port and its host as they lie in memory, in network order."""
    return int.from_bytes(peer[1].to_bytes(2) + socket.inet_aton(peer[0]), "little")


@lru_cache(64)
def _peer_of(number: int) -> Peer:
    packed = number.to_bytes(6, "little")
    return socket.inet_ntoa(packed[2:]), int.from_bytes(packed[:2])
