"""Builds the segments of an update from its lanes."""

from typing import NamedTuple

import numpy as np

from olaf_core.native import Compiled, address_of, pointer_to
from olaf_core.shards import Sharding
from olaf_core.wire import Kind
from olaf_core.wire.layouts import SEGMENT
from olaf_core.wire.segments import HEADER_BYTES, Segment, swapped, write_segment
from olaf_switch.native.libc import memcpy
from olaf_switch.native.memory import Bytes, Inline, Shorts, Struct, Words
from olaf_workers.quantiser import Integers, Quantised

_COLUMNS = ("shards", "contributors", "versions", "flags", "scales", "biases")


class Rows(NamedTuple):
    """An entry for each segment to build, in the order of their shards."""

    shards: Integers
    quantised: Quantised
    contributors: int | Integers
    versions: int | Integers


class _Table(Struct):
    shards: Words
    contributors: Words
    versions: Words
    flags: Words
    scales: Words
    biases: Words
    width: int
    last_shard: int
    last_width: int
    out: Bytes
    segment: Inline[Segment]


def _fill(
    table: _Table, lanes: Shorts, count: int, head: Bytes, seq: int, first: int, reward: int
) -> None:
    segment = table.segment
    for row in range(count):
        datagram = table.out + row * (HEADER_BYTES + 2 * table.width)
        memcpy(datagram, head, HEADER_BYTES)
        width = table.last_width if table.shards[row] == table.last_shard else table.width
        source = lanes + row * table.width
        target = Shorts(datagram + HEADER_BYTES)
        for index in range(width):
            target[index] = swapped(source[index])
        segment.lanes = target
        segment.lane_bytes = 2 * width
        segment.seq = seq + (row + count - first) % count
        segment.shard = table.shards[row]
        segment.contributors = table.contributors[row]
        segment.version = table.versions[row]
        segment.flags = table.flags[row]
        segment.scale = table.scales[row]
        segment.bias = table.biases[row]
        write_segment(segment, datagram, reward)


_FILL = Compiled(_fill)


class Framer:
    def __init__(self, sharding: Sharding) -> None:
        self._sharding = sharding
        self._columns = list(np.zeros((len(_COLUMNS), sharding.shards), np.int64))
        self._table = table = _Table.allocate()
        for name, column in zip(_COLUMNS, self._columns, strict=True):
            setattr(table, name, pointer_to(Words, column))
        table.width, table.last_shard = sharding.values, sharding.shards - 1
        table.last_width = sharding.lanes(sharding.shards - 1)
        self._size = HEADER_BYTES + 2 * sharding.values
        out = np.zeros(sharding.shards * self._size, np.uint8)
        table.out, self._out = pointer_to(Bytes, out), out.data

    def datagrams(
        self, rows: Rows, flags: int | Integers, reward: int, seq: int, first: int, **shared: int
    ) -> list[bytes]:
        """In the order of the rows, and numbered from `seq` at the row `first`."""
        shards, (lanes, scales, biases), contributors, versions = rows
        count, entries = len(shards), (shards, contributors, versions, flags, scales, biases)
        for column, entry in zip(self._columns, entries, strict=True):
            column[:count] = entry
        head, size = SEGMENT.pack(kind=Kind.SEGMENT, **shared), self._size
        _FILL.call(self._table.address, address_of(lanes), count, head, seq, first, reward)
        unused = 2 * (self._sharding.values - self._sharding.lanes(int(shards[-1])))
        data = self._out[: count * size - unused]
        return [data[at : at + size].tobytes() for at in range(0, len(data), size)]
