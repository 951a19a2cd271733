"""Between what a socket carries and whole Ethernet frames."""

from olaf_switch.native.libc import memcpy, memset
from olaf_switch.native.memory import U16, U32, Bytes, Struct
from olaf_switch.runtime.hashes import csum16
from olaf_switch.runtime.linux import AF_INET, Envelope, PacketAuxiliary, SocketAddress

ETHERNET_BYTES = 14
VLAN_TAG_BYTES = 4
_MACS_BYTES = 12
_IPV4_BYTES = 20
_UDP_BYTES = 8
UDP_HEADERS_BYTES = ETHERNET_BYTES + _IPV4_BYTES + _UDP_BYTES

_ETHERTYPE_IPV4 = 0x0800
_PROTOCOL_UDP = 17
_FRAGMENT_BITS = 0x3FFF
_LOOPBACK_NETWORK = 127
_TTL = 64


class _Hosts(Struct):
    source: U32
    destination: U32


class _Ports(Struct):
    source: U16
    destination: U16


def wrap_datagram(
    frame: Bytes, payload_length: int, sender: SocketAddress, own: SocketAddress
) -> None:
    """Write the headers for a payload that already lies behind them."""
    memset(frame, 0, UDP_HEADERS_BYTES)
    _write_16(frame + _MACS_BYTES, _ETHERTYPE_IPV4)
    ip = frame + ETHERNET_BYTES
    ip[0] = 0x45
    _write_16(ip + 2, _IPV4_BYTES + _UDP_BYTES + payload_length)
    ip[8] = _TTL
    ip[9] = _PROTOCOL_UDP
    _Hosts(ip + 12).source = sender.host
    _Hosts(ip + 12).destination = own.host
    _write_16(ip + 10, csum16(ip, _IPV4_BYTES))
    udp = ip + _IPV4_BYTES
    _Ports(udp).source = sender.port
    _Ports(udp).destination = own.port
    _write_16(udp + 4, _UDP_BYTES + payload_length)


def unwrap_datagram(frame: Bytes, length: int, own: SocketAddress, envelope: Envelope) -> bool:
    """Address the envelope and point it at the UDP payload, if the frame may be sent."""
    ip = frame + ETHERNET_BYTES
    if length < UDP_HEADERS_BYTES or _read_16(frame + _MACS_BYTES) != _ETHERTYPE_IPV4:
        return False
    if ip[0] >> 4 != 4 or ip[9] != _PROTOCOL_UDP or _read_16(ip + 6) & _FRAGMENT_BITS:
        return False
    ip_bytes = 4 * (ip[0] & 0xF)
    room = length - ETHERNET_BYTES - ip_bytes
    if ip_bytes < _IPV4_BYTES or room < _UDP_BYTES:
        return False
    udp = ip + ip_bytes
    udp_length = _read_16(udp + 4)
    envelope.vector.base = udp + _UDP_BYTES
    envelope.vector.length = udp_length - _UDP_BYTES
    envelope.peer.family = AF_INET
    envelope.peer.host = _Hosts(ip + 12).destination
    envelope.peer.port = _Ports(udp).destination
    return udp_length >= _UDP_BYTES and udp_length <= room and _may_reach(own, envelope.peer)


def _may_reach(own: SocketAddress, peer: SocketAddress) -> bool:
    """Loopback traffic stays on loopback, and a socket does not feed itself for ever."""
    if peer.host == own.host and peer.port == own.port:
        return False
    return own.host & 0xFF != _LOOPBACK_NETWORK or peer.host & 0xFF == _LOOPBACK_NETWORK


def restore_vlan_tag(frame: Bytes, auxiliary: PacketAuxiliary) -> Bytes:
    """The kernel takes the outer tag off. There is room for it before the frame."""
    tagged = frame + -VLAN_TAG_BYTES
    for offset in range(_MACS_BYTES // VLAN_TAG_BYTES):
        memcpy(tagged + offset * VLAN_TAG_BYTES, frame + offset * VLAN_TAG_BYTES, VLAN_TAG_BYTES)
    _write_16(tagged + _MACS_BYTES, auxiliary.vlan_protocol)
    _write_16(tagged + _MACS_BYTES + 2, auxiliary.vlan_tag)
    return tagged


def _read_16(source: Bytes) -> int:
    return source[0] << 8 | source[1]


def _write_16(target: Bytes, value: int) -> None:
    target[0] = value >> 8
    target[1] = value
