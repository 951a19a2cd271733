"""Linux's calls that read and write many datagrams at once, compiled."""

import socket
from contextlib import suppress

from olaf_core.datagrams import ROOM_BYTES, Batch, datagram_at
from olaf_core.native import Compiled
from olaf_switch.native.libc import recvmmsg, sendmmsg
from olaf_switch.native.memory import U32, Bytes, Struct, Words
from olaf_switch.runtime.linux import AF_INET, MSG_DONTWAIT, IoVector, Message, SocketAddress

BATCH = 256
"""The most that is read at once, so that a flood cannot starve the timers."""
_UDP_SEGMENT, _SPLIT_BYTES = 103, 18
_MOST_JOINED, _MOST_JOINED_BYTES = 64, 65_000
_LOOPBACK_NET = 127  # Over a veth, a software switch would be handed the buffer uncut.


class _Control(Struct):
    """A control message. It holds the seconds and microseconds of an arrival, or a size."""

    length: int
    level: U32
    type: U32
    first: int
    second: int


class Side(Struct):
    """What the system call needs to read a batch, or to write one."""

    descriptor: int
    messages: Message
    vectors: IoVector
    peers: SocketAddress
    controls: _Control
    can_split: int


def _aim(side: Side, index: int, data: Bytes, length: int) -> None:
    message = side.messages + index
    message.name = side.peers + index
    message.name_length = SocketAddress.SIZE
    message.vectors = side.vectors + index
    message.vector_count = 1
    message.vectors.base = data
    message.vectors.length = length


def _read(side: Side, stale: int, batch: Batch, senders: Words, times_us: Words) -> int:
    """The kernel has written to the first `stale` messages, or they are new."""
    for index in range(stale):
        _aim(side, index, datagram_at(batch, index), ROOM_BYTES)
        (side.messages + index).control = side.controls + index
        (side.messages + index).control_length = _Control.SIZE
    batch.count = max(recvmmsg(side.descriptor, side.messages, BATCH, MSG_DONTWAIT, None), 0)
    for index in range(batch.count):
        batch.lengths[index] = (side.messages + index).length
        senders[index] = (side.peers + index).host << 16 | (side.peers + index).port
        stamp = side.controls + index
        times_us[index] = 1_000_000 * stamp.first + stamp.second
    return batch.count


def _write(side: Side, data: Bytes, lengths: Words, count: int, receiver: int) -> None:
    may_join = side.can_split and receiver >> 16 & 0xFF == _LOOPBACK_NET
    messages = 0
    index = 0
    while index < count:
        size = lengths[index]
        joined = _joinable(lengths + index, count - index) if may_join else 1
        total = (joined - 1) * size + lengths[index + joined - 1]
        _aim(side, messages, data, total)
        _address(side, messages, receiver, size * (joined > 1))
        data += total
        index += joined
        messages += 1
    sent = sendmmsg(side.descriptor, side.messages, messages, MSG_DONTWAIT)
    if sent < messages and (side.messages + max(sent, 0)).control_length:
        side.can_split = False  # Perhaps that is why, as with a small MTU.


def _joinable(lengths: Words, count: int) -> int:
    """How many the kernel can cut from one buffer: all of one size, but the last may be short."""
    if lengths[0] == 0:
        return 1
    most = min(min(count, _MOST_JOINED), _MOST_JOINED_BYTES // lengths[0])
    joined = 1
    while joined < most and lengths[joined - 1] == lengths[0] and lengths[joined] > 0:
        if lengths[joined] > lengths[0]:
            break
        joined += 1
    return joined


def _address(side: Side, index: int, receiver: int, split_at: int) -> None:
    message = side.messages + index
    control = side.controls + index
    peer = side.peers + index
    peer.family = AF_INET
    peer.host = receiver >> 16
    peer.port = receiver & 0xFFFF
    message.control = control
    message.control_length = _SPLIT_BYTES if split_at else 0
    control.length = _SPLIT_BYTES
    control.level = socket.SOL_UDP
    control.type = _UDP_SEGMENT
    control.first = split_at


READ, WRITE = Compiled(_read), Compiled(_write)


def side_of(udp: socket.socket) -> Side:
    side = Side.allocate()
    parts = [kind.allocate(BATCH) for kind in (Message, IoVector, SocketAddress, _Control)]
    side.messages, side.vectors, side.peers, side.controls = parts  # type: ignore[assignment]
    side.descriptor, side.owner = udp.fileno(), (side.owner, parts)
    with suppress(OSError):
        side.can_split = udp.getsockopt(socket.SOL_UDP, _UDP_SEGMENT) == 0
    return side
