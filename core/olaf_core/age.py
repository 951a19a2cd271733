"""Age of Model and silence: the sawtooth of one cluster, and fairness among clusters."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from olaf_core.native import Compiled, address_of, pointer_to
from olaf_core.wire.lanes import Whole
from olaf_switch.native.memory import Doubles, Struct, Words

Integers = NDArray[np.int64]


class AgeSummary(BaseModel, frozen=True):
    mean_ms: float
    """The time average, averaged over shards."""
    mean_peak_ms: float
    """The age just before a delivery, on average."""
    max_ms: float
    worst_shard_ms: float
    """The time average of the shard that fared worst."""
    now_ms: float


class SawtoothState(Struct):
    stamps_us: Words
    updated_us: Words
    areas: Doubles
    peaks: int
    peaks_us: float
    """Their sum."""
    max_us: int


def deliver(state: SawtoothState, shard: int, stamp_us: int, now_us: int) -> None:
    if stamp_us <= state.stamps_us[shard]:
        return
    peak_us = now_us - state.stamps_us[shard]
    state.peaks += 1
    state.peaks_us += peak_us
    state.max_us = max(state.max_us, peak_us)
    state.areas[shard] += _area(peak_us, now_us - state.updated_us[shard])
    state.stamps_us[shard] = min(stamp_us, now_us)
    state.updated_us[shard] = now_us


def _area(peak_us: Whole, width_us: Whole) -> float:
    """Under one tooth so far, for a shard or for an array of them."""
    area: float = (peak_us - width_us / 2) * width_us
    return area


def _deliver_many(state: SawtoothState, columns: Words, count: int) -> None:
    for index in range(count):
        deliver(state, columns[index], columns[count + index], columns[2 * count + index])


_DELIVER_MANY = Compiled(_deliver_many)


class Sawtooth:
    """Per shard, the time since the newest stamp delivered.

    Stamped with generation times this is the Age of Model; with arrival times, silence.
    """

    def __init__(self, shards: int, start_us: int) -> None:
        self._start_us = start_us
        self._stamps_us, self._updated_us = np.full((2, shards), start_us, np.int64)
        self._areas = np.zeros(shards)
        self.state = state = SawtoothState.allocate()
        state.stamps_us = pointer_to(Words, self._stamps_us)
        state.updated_us = pointer_to(Words, self._updated_us)
        state.areas = pointer_to(Doubles, self._areas)

    def deliver(self, shard: int, stamp_us: int, now_us: int) -> None:
        if not 0 <= shard < len(self._areas):
            raise IndexError("no such shard")
        columns = array("q", [shard, stamp_us, now_us])
        _DELIVER_MANY.call(self.state.address, columns.buffer_info()[0], 1)

    def deliver_many(self, shards: Integers, stamps_us: Integers, times_us: Integers) -> None:
        """Like `deliver` for each in turn."""
        columns = np.array([shards, stamps_us, times_us], np.int64)
        if len(shards) and not 0 <= shards.min() <= shards.max() < len(self._areas):
            raise IndexError("no such shard")
        _DELIVER_MANY.call(self.state.address, address_of(columns), len(shards))

    def summary(self, now_us: int) -> AgeSummary:
        state, elapsed_us = self.state, max(now_us - self._start_us, 1)
        ages_us = now_us - self._stamps_us
        means_us = (self._areas + _area(ages_us, now_us - self._updated_us)) / elapsed_us
        return AgeSummary(
            mean_ms=means_us.mean() / 1000,
            mean_peak_ms=(state.peaks_us / state.peaks if state.peaks else ages_us.max()) / 1000,
            max_ms=max(state.max_us, ages_us.max()) / 1000,
            worst_shard_ms=means_us.max() / 1000,
            now_ms=ages_us.mean() / 1000,
        )


def jain(values: Sequence[float]) -> float:
    """Jain's index: 1 when all are equal, 1/n when one has everything."""
    squares = sum(value**2 for value in values)
    return sum(values) ** 2 / (len(values) * squares) if squares else 1.0
