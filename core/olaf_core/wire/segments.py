"""Reads and writes segments in compiled code, at the offsets that the Scapy layers give."""

from types import SimpleNamespace

from olaf_core.wire.lanes import WORD_LANES, header_check, lane_weight
from olaf_core.wire.layouts import SEGMENT
from olaf_switch.native.memory import Bytes, Shorts, Struct

HEADER_BYTES = SEGMENT.size
_AT = SimpleNamespace(**{name: field[1] for name, field in (SEGMENT.dtype.fields or {}).items()})


class Segment(Struct):
    """The fields that differ between segments. The lanes stay in the datagram."""

    cluster: int
    worker: int
    seq: int
    shard: int
    contributors: int
    flags: int
    scale: int
    bias: int
    version: int
    check: int
    generated_us: int
    lanes: Shorts
    lane_bytes: int


def read_segment(segment: Segment, datagram: Bytes, length: int) -> None:
    segment.cluster = datagram[_AT.cluster]
    segment.worker = _get(datagram + _AT.worker, 2)
    segment.seq = _get(datagram + _AT.seq, 4)
    segment.shard = _get(datagram + _AT.shard, 2)
    segment.contributors = _get(datagram + _AT.contributors, 2)
    segment.flags = datagram[_AT.flags]
    segment.scale = (datagram[_AT.scale] ^ 128) - 128
    segment.bias = _get(datagram + _AT.bias, 2)
    segment.version = _get(datagram + _AT.version, 4)
    segment.check = _get(datagram + _AT.check, 4)
    segment.generated_us = _get(datagram + _AT.generated_us, 8)
    segment.lanes = Shorts(datagram + HEADER_BYTES)
    segment.lane_bytes = length - HEADER_BYTES


def write_segment(segment: Segment, datagram: Bytes, reward: int) -> None:
    """Into a datagram that has the lanes, and the fields that an update's segments share."""
    datagram[_AT.words] = segment.lane_bytes // (2 * WORD_LANES)
    _put(datagram + _AT.seq, 4, segment.seq)
    _put(datagram + _AT.shard, 2, segment.shard)
    _put(datagram + _AT.contributors, 2, segment.contributors)
    datagram[_AT.flags] = segment.flags
    datagram[_AT.scale] = segment.scale
    _put(datagram + _AT.bias, 2, segment.bias)
    _put(datagram + _AT.version, 4, segment.version)
    _put(datagram + _AT.check, 4, due_check(segment))
    _put(datagram + _AT.reward_sum, 8, segment.contributors * reward)


def share_an_envelope(a: Bytes, b: Bytes) -> bool:
    """Whether two messages are of one kind and job, and of one life of the hop and the server."""
    return (
        a[_AT.format] == b[_AT.format]
        and a[_AT.kind] == b[_AT.kind]
        and a[_AT.job] == b[_AT.job]
        and _get(a + _AT.server_epoch, 4) == _get(b + _AT.server_epoch, 4)
        and _get(a + _AT.epoch, 4) == _get(b + _AT.epoch, 4)
    )


def due_check(segment: Segment) -> int:
    total = 0
    lanes = segment.lanes
    for index in range(segment.lane_bytes // 2):
        weight: int = lane_weight(index)
        total = (total + swapped(lanes[index]) * weight) & 0xFFFFFFFF
    header: int = header_check(segment.shard, segment.scale, segment.bias, segment.contributors)
    return (total + header) & 0xFFFFFFFF


def swapped(lane: int) -> int:
    """From the wire's byte order to the machine's, or back."""
    return (lane >> 8 | lane << 8) & 0xFFFF


def _get(field: Bytes, size: int) -> int:
    value = 0
    for index in range(size):
        value = value << 8 | field[index]
    return value


def _put(field: Bytes, size: int, value: int) -> None:
    for index in range(size):
        field[index] = value >> 8 * (size - 1 - index)
