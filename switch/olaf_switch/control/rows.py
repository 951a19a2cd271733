"""Maintains the hash table that `runtime.lookup` searches. The caller holds the lock."""

from dataclasses import dataclass

from olaf_switch.compiler.state import KeyLayout
from olaf_switch.control.matches import Key, value_and_mask, whole_range
from olaf_switch.entries import Range
from olaf_switch.native.memory import WORD_BYTES, Words, read_integer, write_integer
from olaf_switch.program import TableSpec
from olaf_switch.runtime.lookup import Call, Probe, Row, TableHead, bucket_of

_MAX_BUCKET_BITS = 20
_AGE_BITS = 32


@dataclass
class _Mask:
    words: Words
    row_count: int = 0
    top_precedence: int = -1


class Rows:
    def __init__(self, table: TableSpec, head: TableHead) -> None:
        self._keys, self._head, self._layout = table.keys, head, KeyLayout(table.keys)
        self._key_bytes = self._layout.word_count * WORD_BYTES
        most_rows = max(table.size, len(table.entries)) if table.keys else 0
        bucket_bits = min(most_rows.bit_length(), _MAX_BUCKET_BITS)
        head.buckets = self._buckets = Words.allocate(1 << bucket_bits)
        head.bucket_shift = 63 - bucket_bits
        self._masks: dict[int, _Mask] = {}
        self._added = 0

    def add(self, key: Key, precedence: int, call: Call) -> Row:
        """The caller keeps the row and the call. Among equals, the older row wins."""
        value, mask, ranges = self._pack(key)
        row = Row.allocate(extra_bytes=self._key_bytes + 2 * WORD_BYTES * len(ranges))
        write_integer(row + 1, self._key_bytes, value)
        ends = Words(row + 1) + self._layout.word_count
        for index, bounds in enumerate(ranges):
            ends[2 * index], ends[2 * index + 1] = bounds.low, bounds.high
        self._added += 1
        row.rank = precedence << _AGE_BITS | -self._added % (1 << _AGE_BITS)
        row.mask, row.call = self._use_mask(mask, precedence), call
        link = self._bucket(row)
        Words(row)[0], link[0] = link[0], row.address
        return row

    def remove(self, row: Row) -> None:
        link = self._bucket(row)
        while link[0] != row.address:
            link = Words(link[0])  # A row's first word is its `next`.
        link[0] = Words(row)[0]
        mask = read_integer(row.mask, self._key_bytes)
        self._masks[mask].row_count -= 1
        if self._masks[mask].row_count == 0:
            del self._masks[mask]
            self._publish_probes()

    def _bucket(self, row: Row) -> Words:
        index = bucket_of(self._head, Words(row + 1), row.mask, self._layout.word_count)
        return self._buckets + index

    def _pack(self, key: Key) -> tuple[int, int, list[Range]]:
        values, masks, ranges = 0, 0, []
        for spec, match, shift in zip(self._keys, key, self._layout.shifts, strict=True):
            value, mask = value_and_mask(spec, match)
            values, masks = values | value << shift, masks | mask << shift
            if spec.kind == "range":
                ranges.append(match if isinstance(match, Range) else whole_range(spec))
        return values, masks, ranges

    def _use_mask(self, bits: int, precedence: int) -> Words:
        if bits not in self._masks:
            self._masks[bits] = _Mask(Words.allocate(self._layout.word_count))
            write_integer(self._masks[bits].words, self._key_bytes, bits)
        mask = self._masks[bits]
        mask.row_count += 1
        if precedence > mask.top_precedence:
            mask.top_precedence = precedence
            self._publish_probes()
        return mask.words

    def _publish_probes(self) -> None:
        masks = sorted(self._masks.values(), key=lambda mask: -mask.top_precedence)
        self._head.probes = self._probes = Probe.allocate(len(masks))
        self._head.probe_count = len(masks)
        for index, mask in enumerate(masks):
            probe = self._probes + index
            probe.mask, probe.top_rank = mask.words, (mask.top_precedence + 1 << _AGE_BITS) - 1
