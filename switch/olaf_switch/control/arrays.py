"""Registers, counters, meters and value sets."""

import struct
from collections.abc import Iterable

from olaf_switch.compiler.state import storage_bytes, word_count
from olaf_switch.control.calls import check_fits
from olaf_switch.entries import Count, MeterRates
from olaf_switch.errors import InvalidArgumentError, OutOfRangeError, TableFullError
from olaf_switch.native.lock import Lock
from olaf_switch.native.memory import Bytes, Words, read_bytes, read_integer, write_integer
from olaf_switch.program import ArraySpec
from olaf_switch.runtime.lookup import CounterCell, ValueSetHead
from olaf_switch.runtime.meters import TOKEN_PARTS, MeterCell

_METER_BITS = 41  # Leaves room in a word to count in millionths.


class _Array:
    def __init__(self, spec: ArraySpec, start: Bytes, lock: Lock) -> None:
        self.name, self.size, self.width = spec.name, spec.size, spec.width
        self._start, self._lock = start, lock

    def _element(self, index: int, element_bytes: int) -> Bytes:
        if not 0 <= index < self.size:
            raise OutOfRangeError(f"{self.name} has {self.size} elements, so no index {index}")
        return self._start + int(index) * element_bytes

    def _snapshot(self, element_bytes: int) -> bytes:
        with self._lock:
            return read_bytes(self._start, self.size * element_bytes)


class Register(_Array):
    def read(self, index: int) -> int:
        size = storage_bytes(self.width)
        with self._lock:
            return read_integer(self._element(index, size), size)

    def write(self, index: int, value: int) -> None:
        size = storage_bytes(self.width)
        check_fits(self.name, value, self.width)
        with self._lock:
            write_integer(self._element(index, size), size, value)

    def read_all(self) -> list[int]:
        size = storage_bytes(self.width)
        data = self._snapshot(size)
        return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]


class Counter(_Array):
    def read(self, index: int) -> Count:
        with self._lock:
            return read_count(CounterCell(self._element(index, CounterCell.SIZE)))

    def write(self, index: int, count: Count) -> None:
        with self._lock:
            write_count(CounterCell(self._element(index, CounterCell.SIZE)), count)

    def read_all(self) -> list[Count]:
        return [Count(*pair) for pair in struct.iter_unpack("QQ", self._snapshot(CounterCell.SIZE))]


class Meter(_Array):
    """An element with no rates is always green."""

    def read(self, index: int) -> MeterRates | None:
        with self._lock:
            return read_rates(MeterCell(self._element(index, MeterCell.SIZE)))

    def write(self, index: int, rates: MeterRates | None) -> None:
        with self._lock:
            write_rates(MeterCell(self._element(index, MeterCell.SIZE)), rates)


class ValueSet(_Array):
    """Each value is the select's fields joined without padding, the first field highest."""

    _values: tuple[int, ...] = ()

    def read(self) -> list[int]:
        return list(self._values)

    def write(self, values: Iterable[int]) -> None:
        distinct, count = tuple(dict.fromkeys(values)), word_count(self.width)
        if len(distinct) > self.size:
            raise TableFullError(f"{self.name} holds at most {self.size} values")
        words = Words.allocate(len(distinct) * count)
        for index, value in enumerate(distinct):
            check_fits(self.name, value, self.width)
            write_integer(words + index * count, 8 * count, value)
        with self._lock:
            head = ValueSetHead(self._start)
            head.values, head.count = words, len(distinct)
            self._values, self._words = distinct, words


def read_count(cell: CounterCell) -> Count:
    return Count(*struct.unpack("QQ", read_bytes(cell, CounterCell.SIZE)))


def write_count(cell: CounterCell, count: Count) -> None:
    for number in count:
        check_fits("a count", number, 64)
    cell.packets, cell.bytes = count


def read_rates(cell: MeterCell) -> MeterRates | None:
    if not cell.is_configured:
        return None
    committed, peak = cell.committed, cell.peak
    return MeterRates(
        committed.rate_per_s,
        committed.capacity // TOKEN_PARTS,
        peak.rate_per_s,
        peak.capacity // TOKEN_PARTS,
    )


def write_rates(cell: MeterCell, rates: MeterRates | None) -> None:
    if rates is not None:
        for number in rates:
            check_fits("a meter's rate or burst", number, _METER_BITS)
        if rates.committed_per_s > rates.peak_per_s:
            raise InvalidArgumentError("a meter's committed rate cannot be above its peak rate")
        for bucket, (rate_per_s, burst) in ((cell.committed, rates[:2]), (cell.peak, rates[2:])):
            bucket.rate_per_s = rate_per_s
            bucket.capacity = bucket.level = burst * TOKEN_PARTS
    cell.is_configured = rates is not None
