"""Opens a port's socket, and sets up the memory through which the packet loop serves it."""

import errno
import random
import socket
import struct

from olaf_switch.native.memory import Bytes, Pointer, write_bytes
from olaf_switch.ports import Direction, DirectionStats, InterfacePort, Link, Port, PortStats
from olaf_switch.runtime.link import Lane, Transit
from olaf_switch.runtime.linux import Envelope, Message, PacketAuxiliary, SocketAddress
from olaf_switch.runtime.packet import BUFFER_BYTES, MAX_FRAME_BYTES
from olaf_switch.runtime.pool import fill_pool
from olaf_switch.runtime.sockets import BATCH_FRAMES, HEADROOM_BYTES, Batch, Channel, Medium

_SOCKET_BUFFER_BYTES = 16 << 20
_SO_SNDBUFFORCE, _SO_RCVBUFFORCE = 32, 33
_SOL_PACKET, _ETH_P_ALL = 263, 3
_PACKET_ADD_MEMBERSHIP, _PACKET_AUXDATA, _PACKET_IGNORE_OUTGOING = 1, 8, 23
_PACKET_MR_PROMISC = 1
_FASTEST_BPS = 1 << 62
_SMALL_FRAME_BITS = 14 * 8
_SPARE_FRAMES = 1 << 10
_MOST_FRAMES_ON_A_LINK = 1 << 16


def open_socket(port: Port) -> socket.socket:
    is_interface = isinstance(port, InterfacePort)
    try:
        return (
            _open_interface(port.name) if isinstance(port, InterfacePort) else _open_udp(port.bind)
        )
    except OSError as error:
        where = port.name if isinstance(port, InterfacePort) else "{}:{}".format(*port.bind)
        hint = (
            " (it needs CAP_NET_RAW)" if is_interface and isinstance(error, PermissionError) else ""
        )
        reason = f"cannot open port {port.number} on {where}: {error.strerror or error}{hint}"
        raise OSError(error.errno or errno.ENODEV, reason) from error


def _open_udp(address: tuple[str, int]) -> socket.socket:
    """It stays unconnected, so ICMP errors never reach it."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as opened:
        enlarge_buffers(opened)
        opened.bind(address)
        return opened.dup()


def _open_interface(name: str) -> socket.socket:
    # With no protocol until it is bound, it cannot catch other interfaces' frames.
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as opened:
        promiscuous = struct.pack("iHH8x", socket.if_nametoindex(name), _PACKET_MR_PROMISC, 0)
        opened.setsockopt(_SOL_PACKET, _PACKET_ADD_MEMBERSHIP, promiscuous)
        opened.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
        opened.setsockopt(_SOL_PACKET, _PACKET_AUXDATA, 1)
        enlarge_buffers(opened)
        opened.bind((name, _ETH_P_ALL))
        return opened.dup()


def enlarge_buffers(opened: socket.socket) -> None:
    """Without CAP_NET_ADMIN, the kernel caps them at net.core.rmem_max and wmem_max."""
    for forced, plain in ((_SO_RCVBUFFORCE, socket.SO_RCVBUF), (_SO_SNDBUFFORCE, socket.SO_SNDBUF)):
        try:
            opened.setsockopt(socket.SOL_SOCKET, forced, _SOCKET_BUFFER_BYTES)
        except PermissionError:
            opened.setsockopt(socket.SOL_SOCKET, plain, _SOCKET_BUFFER_BYTES)


def set_up(
    channel: Channel, number: int, opened: socket.socket, link: Link | None
) -> list[Pointer]:
    """Returns the memory that the channel points to, which the caller must keep."""
    channel.number, channel.descriptor = number, opened.fileno()
    media = {socket.AF_INET: Medium.UDP, socket.AF_PACKET: Medium.INTERFACE}
    channel.medium = media.get(opened.family, Medium.CPU)
    if channel.medium == Medium.UDP:
        host, udp_port = opened.getsockname()
        write_bytes(Bytes(channel.own) + 2, udp_port.to_bytes(2) + socket.inet_aton(host))
    link = link or Link()
    return [
        *_set_up_batch(channel.unsent, channel.medium),
        *_set_up_batch(channel.received, channel.medium),
        _set_up_receiving(channel.received),
        _set_up_lane(channel.outbound, link.outbound, f"{link.seed} outbound"),
        _set_up_lane(channel.inbound, link.inbound, f"{link.seed} inbound"),
    ]


def _set_up_batch(batch: Batch, medium: int) -> list[Pointer]:
    batch.messages = messages = Message.allocate(BATCH_FRAMES)
    batch.envelopes = envelopes = Envelope.allocate(BATCH_FRAMES)
    for index in range(BATCH_FRAMES):
        message, envelope = messages + index, envelopes + index
        message.vectors, message.vector_count = envelope.vector, 1
        if medium == Medium.UDP:
            message.name, message.name_length = envelope.peer, SocketAddress.SIZE
    return [messages, envelopes]


def _set_up_receiving(batch: Batch) -> Pointer:
    stride = HEADROOM_BYTES + MAX_FRAME_BYTES
    buffers = Bytes.allocate(BATCH_FRAMES * stride)
    for index in range(BATCH_FRAMES):
        message, envelope = batch.messages + index, batch.envelopes + index
        envelope.vector.base = buffers + index * stride + HEADROOM_BYTES
        envelope.vector.length = MAX_FRAME_BYTES
        message.control, message.control_length = envelope.auxiliary, PacketAuxiliary.SIZE
    return buffers


def _set_up_lane(lane: Lane, direction: Direction, seed: str) -> Pointer:
    lane.is_plain = not (direction.rate_bps or direction.delay_us or direction.loss)
    lane.random_state = random.Random(seed).getrandbits(63)
    lane.rate_bps = int(min(direction.rate_bps or 0, _FASTEST_BPS))
    lane.delay_ns = round(direction.delay_us * 1000)
    lane.loss_in_2_to_32 = round(direction.loss * (1 << 32))
    lane.buffer_packets = direction.buffer_packets
    return fill_pool(lane.pool, _most_frames(direction), Transit.SIZE + BUFFER_BYTES)


def _most_frames(direction: Direction) -> int:
    """That the lane may hold: buffered, in flight, or due but not yet taken."""
    bits_in_flight = (
        min(direction.rate_bps or _FASTEST_BPS, _FASTEST_BPS) * direction.delay_us / 1e6
    )
    frame_count = direction.buffer_packets + int(bits_in_flight / _SMALL_FRAME_BITS) + _SPARE_FRAMES
    return min(frame_count, _MOST_FRAMES_ON_A_LINK)


def read_stats(channel: Channel) -> PortStats:
    outbound, inbound = (
        DirectionStats(
            *(n for c in (lane.carried, lane.lost, lane.overflowed) for n in (c.packets, c.bytes))
        )
        for lane in (channel.outbound, channel.inbound)
    )
    return PortStats(outbound, inbound, channel.unsendable_count, channel.oversized_count)
