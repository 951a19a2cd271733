"""A checksum for joins, reports and the like, which also tells whose run a message is of.

It is the message's hash XOR the run's mark, so a receiver reads the mark back, and damage shows as
a mark that is not its own. A worker puts it at a message's end, and a server in `seq`, where
readers that know of no checksum do not look. A message that has none is taken on trust.
"""

import xxhash

from olaf_core.wire.codes import Kind
from olaf_core.wire.layouts import JOIN, OLAF, PROBE, REPORT

TRAILER_BYTES = 8  # Half of one of a report's statistics, so the length tells that it is there.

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
    checksum = _hash(datagram) ^ mark
    if datagram[1] in UPWARD:
        return datagram + checksum.to_bytes(TRAILER_BYTES)
    return datagram[:_SEQ] + checksum.to_bytes(OLAF.size - _SEQ) + datagram[OLAF.size :]


def mark_in(datagram: bytes) -> int | None:
    """None if it has no checksum."""
    if datagram[1] not in UPWARD:
        checksum = int.from_bytes(datagram[_SEQ : OLAF.size])
    elif (len(datagram) - UPWARD[datagram[1]][0]) % (2 * TRAILER_BYTES) == TRAILER_BYTES:
        datagram, checksum = datagram[:-TRAILER_BYTES], int.from_bytes(datagram[-TRAILER_BYTES:])
    else:
        return None
    return _hash(datagram) ^ checksum if checksum else None


def _hash(datagram: bytes) -> int:
    _, resumes_at = UPWARD.get(datagram[1], (0, OLAF.size))
    return xxhash.xxh32_intdigest(datagram[:_EPOCH] + datagram[resumes_at:])
