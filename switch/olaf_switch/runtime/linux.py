"""Linux's structures for batched socket calls, as on 64-bit little-endian machines."""

from olaf_switch.native.memory import U16, U32, Bytes, Inline, Pointer, Struct

AF_INET = 2
CLOCK_MONOTONIC = 1
MSG_DONTWAIT = 0x40
MSG_TRUNC = 0x20
POLLIN = 1
TP_STATUS_VLAN_VALID = 0x10


class IoVector(Struct):
    base: Bytes
    length: int


class Message(Struct):
    """struct mmsghdr"""

    name: Pointer | None
    name_length: U32
    vectors: IoVector
    vector_count: int
    control: Pointer | None
    control_length: int
    flags: U32
    padding: U32
    length: U32


class SocketAddress(Struct):
    """struct sockaddr_in. The port and the host are in network order."""

    family: U16
    port: U16
    host: U32
    padding: int


class PacketAuxiliary(Struct):
    """A control message that holds struct tpacket_auxdata."""

    message_length: int
    level: U32
    type: U32
    status: U32
    length: U32
    captured_length: U32
    mac_offset: U16
    network_offset: U16
    vlan_tag: U16
    vlan_protocol: U16


class PollEntry(Struct):
    descriptor: U32
    events: U16
    ready: U16


class Timespec(Struct):
    seconds: int
    nanoseconds: int


class Envelope(Struct):
    """All that one `Message` points to, but for the data."""

    vector: Inline[IoVector]
    peer: Inline[SocketAddress]
    auxiliary: Inline[PacketAuxiliary]
