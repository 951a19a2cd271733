"""Match tables and value sets.

Every kind of match is one algorithm, tuple space search: rows are hashed by their masked key, and
a lookup probes once for each distinct mask. An exact table has one mask, and an LPM table one for
each prefix length in use. A key is the table's other fields packed into words, then one word for
each range field.
"""

from olaf_switch.native.memory import Inline, Struct, Words
from olaf_switch.runtime.meters import MeterCell

_LOW_63_BITS = (1 << 63) - 1
_MULTIPLIER = 0x1E3779B97F4A7C15
_SIGN_BIT = 1 << 63
NO_ACTION = 0


class CounterCell(Struct):
    packets: int
    bytes: int


class Call(Struct):
    """An action, followed by its arguments; or a group, followed by its members' addresses."""

    action: int
    member_count: int


class Row(Struct):
    """Followed by its masked key words, then the low and the high end of each range."""

    next: "Row | None"
    mask: Words
    rank: int
    call: Call
    counter: Inline[CounterCell]
    meter: Inline[MeterCell]


class Probe(Struct):
    mask: Words
    top_rank: int
    """No row with this mask ranks higher. Probes are sorted by it, highest first."""


class TableHead(Struct):
    default: Call
    probes: Probe
    probe_count: int
    buckets: Words
    bucket_shift: int


class ValueSetHead(Struct):
    values: Words
    count: int


def bucket_of(table: TableHead, key: Words, mask: Words | None, word_count: int) -> int:
    """Also runs in Python, so it keeps to bits on which wrapping has no effect."""
    mixed = 0
    for index in range(word_count):
        part = key[index] if mask is None else key[index] & mask[index]
        mixed = ((mixed >> 29) ^ mixed ^ part) * _MULTIPLIER & _LOW_63_BITS
    return mixed >> table.bucket_shift


def find_exact_row(table: TableHead, key: Words, word_count: int) -> Row | None:
    """A short cut, for a table whose fields are all exact."""
    address = table.buckets[bucket_of(table, key, None, word_count)]
    row = Row(address) if address else None
    while row is not None:
        difference = 0
        for index in range(word_count):
            difference |= key[index] ^ Words(row + 1)[index]
        if difference == 0:
            break
        row = row.next
    return row


def find_row(table: TableHead, key: Words, word_count: int, range_count: int) -> Row | None:
    best: Row | None = None
    best_rank = -1
    for index in range(table.probe_count):
        probe = table.probes + index
        if probe.top_rank <= best_rank:
            break
        address = table.buckets[bucket_of(table, key, probe.mask, word_count)]
        row = Row(address) if address else None
        while row is not None:
            if row.rank > best_rank and _matches(row, key, word_count, range_count):
                best = row
                best_rank = row.rank
            row = row.next
    return best


def _matches(row: Row, key: Words, word_count: int, range_count: int) -> bool:
    stored = Words(row + 1)
    for index in range(word_count):
        if key[index] & row.mask[index] != stored[index]:
            return False
    for index in range(range_count):
        ends = stored + word_count + 2 * index
        value = key[word_count + index] ^ _SIGN_BIT  # Makes the signed comparisons unsigned.
        if value < ends[0] ^ _SIGN_BIT or value > ends[1] ^ _SIGN_BIT:
            return False
    return True


def pick_member(group: Call, hashed: int) -> Call:
    return Call(Words(group + 1)[hashed % group.member_count])


def contains(values: ValueSetHead, key: Words, mask: Words, word_count: int) -> bool:
    for index in range(values.count):
        difference = 0
        for part in range(word_count):
            difference |= (values.values[index * word_count + part] ^ key[part]) & mask[part]
        if difference == 0:
            return True
    return False
