"""A checksum for joins, reports and the like, which also tells whose run a message is of.

It is a hash seeded with the run's mark. A worker puts both at a message's end, and a server the
hash in `seq`, where readers that know of no checksum do not look. A message may have none.
"""

import struct

import xxhash

from olaf_core.wire.codes import Kind
from olaf_core.wire.layouts import JOIN, OLAF, PROBE, REPORT

_TRAILER = struct.Struct("!II")
TRAILER_BYTES = _TRAILER.size  # Half of a report's statistic, so the length tells that it is there.
DAMAGED = -1

_OFFSETS = {name: field[1] for name, field in (JOIN.dtype.fields or {}).items()}
_EPOCH, _SEQ, _AFTER_ORIGIN = _OFFSETS["epoch"], _OFFSETS["seq"], _OFFSETS["asked_us"]
# By kind: the size of its fixed part, and where what switches write into it ends.
UPWARD: dict[int, tuple[int, int]] = {
    Kind.JOIN: (JOIN.size, _AFTER_ORIGIN),
    Kind.PROBE: (PROBE.size, _AFTER_ORIGIN),
    Kind.REPORT: (REPORT.size, _SEQ),
}


def mark_of_run(run_id: str) -> int:
    return xxhash.xxh32_intdigest(run_id.encode())


def with_checksum(datagram: bytes, mark: int) -> bytes:
    if datagram[1] in UPWARD:
        return datagram + _TRAILER.pack(mark, _hash(datagram, mark))
    return datagram[:_SEQ] + _hash(datagram, mark).to_bytes(4) + datagram[OLAF.size :]


def mark_in(upward: bytes) -> int | None:
    """Or DAMAGED, or None if it has no checksum. Zeros are padding."""
    if (len(upward) - UPWARD[upward[1]][0]) % (2 * TRAILER_BYTES) != TRAILER_BYTES:
        return None
    mark, checksum = _TRAILER.unpack(upward[-TRAILER_BYTES:])
    if not (mark or checksum):
        return None
    return int(mark) if checksum == _hash(upward[:-TRAILER_BYTES], mark) else DAMAGED


def is_sound(downward: bytes, mark: int) -> bool:
    """Undamaged and of this run, unless it has no checksum to tell by."""
    return int.from_bytes(downward[_SEQ : OLAF.size]) in (0, _hash(downward, mark))


def _hash(datagram: bytes, mark: int) -> int:
    _, resumes_at = UPWARD.get(datagram[1], (0, OLAF.size))
    return xxhash.xxh32_intdigest(datagram[:_EPOCH] + datagram[resumes_at:], seed=mark)
