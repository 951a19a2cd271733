"""A port's socket, read and written a batch at a time."""

from enum import IntEnum

from olaf_switch.native.libc import recvmmsg, sendmmsg
from olaf_switch.native.memory import Bytes, Inline, Struct
from olaf_switch.runtime.framing import (
    UDP_HEADERS_BYTES,
    VLAN_TAG_BYTES,
    restore_vlan_tag,
    unwrap_datagram,
    wrap_datagram,
)
from olaf_switch.runtime.link import Lane
from olaf_switch.runtime.linux import (
    MSG_DONTWAIT,
    MSG_TRUNC,
    TP_STATUS_VLAN_VALID,
    Envelope,
    Message,
    PacketAuxiliary,
    SocketAddress,
)
from olaf_switch.runtime.packet import MAX_FRAME_BYTES

BATCH_FRAMES = 64
HEADROOM_BYTES = 64
"""Before each received datagram or frame, for the headers or the tag that it lacks."""


class Medium(IntEnum):
    UDP = 0
    INTERFACE = 1
    CPU = 2


class Batch(Struct):
    messages: Message
    envelopes: Envelope
    count: int


class Channel(Struct):
    """One port of the running switch."""

    number: int
    medium: int
    descriptor: int
    own: Inline[SocketAddress]
    received: Inline[Batch]
    unsent: Inline[Batch]
    inbound: Inline[Lane]
    outbound: Inline[Lane]
    unsendable_count: int
    oversized_count: int


class Frame(Struct):
    data: Bytes
    length: int


def receive(channel: Channel) -> int:
    """How many messages came. An error, such as an interface going down, is the same as none."""
    batch = channel.received
    for index in range(batch.count):  # The kernel overwrote these last time.
        message = batch.messages + index
        message.name_length = SocketAddress.SIZE
        message.control_length = PacketAuxiliary.SIZE
    flags = MSG_DONTWAIT | MSG_TRUNC
    batch.count = max(0, recvmmsg(channel.descriptor, batch.messages, BATCH_FRAMES, flags, None))
    return batch.count


def open_message(channel: Channel, index: int, frame: Frame) -> bool:
    """Make a whole frame of a received message, unless it is too long."""
    envelope = channel.received.envelopes + index
    frame.data = envelope.vector.base
    frame.length = (channel.received.messages + index).length
    if channel.medium == Medium.UDP:
        frame.data += -UDP_HEADERS_BYTES
        wrap_datagram(frame.data, frame.length, envelope.peer, channel.own)
        frame.length += UDP_HEADERS_BYTES
    elif channel.medium == Medium.INTERFACE and envelope.auxiliary.status & TP_STATUS_VLAN_VALID:
        frame.data = restore_vlan_tag(frame.data, envelope.auxiliary)
        frame.length += VLAN_TAG_BYTES
    channel.oversized_count += frame.length > MAX_FRAME_BYTES
    return frame.length <= MAX_FRAME_BYTES


def send_later(channel: Channel, frame: Bytes, length: int) -> None:
    """The frame's bytes must stay put until `flush`."""
    batch = channel.unsent
    envelope = batch.envelopes + batch.count
    if channel.medium != Medium.UDP:
        envelope.vector.base = frame
        envelope.vector.length = length
    elif not unwrap_datagram(frame, length, channel.own, envelope):
        channel.unsendable_count += 1
        return
    batch.count += 1
    if batch.count == BATCH_FRAMES:
        flush(channel)


def flush(channel: Channel) -> None:
    """Never waits: a message that the kernel refuses is counted and skipped."""
    batch = channel.unsent
    done = 0
    while done < batch.count:
        sent = sendmmsg(channel.descriptor, batch.messages + done, batch.count - done, MSG_DONTWAIT)
        channel.unsendable_count += sent < 1
        done += max(sent, 1)
    batch.count = 0
