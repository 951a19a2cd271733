"""Turns an update into lanes, and carries what rounding left out into the next one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from olaf_core.model import Floats
from olaf_core.native import Compiled, pointer_to
from olaf_core.shards import Sharding
from olaf_core.wire.lanes import MAX_BIAS
from olaf_switch.native.memory import Shorts, Singles, Struct, Words

Integers = NDArray[np.int64]
_MAX_OWN_BIAS = MAX_BIAS // 2
_COARSEST = 127


class Quantised(NamedTuple):
    """A row for each shard. The quantiser's next call overwrites them."""

    lanes: NDArray[np.uint16]
    scales: Integers
    biases: Integers


class _Rows(Struct):
    width: int
    residual: Singles
    shards: Words
    lanes: Shorts
    scales: Words
    biases: Words


def _take_levels(rows: _Rows, count: int, most_bias: int, may_coarsen: bool) -> None:
    """Leaves in the residual what rounding and clipping left out."""
    width = rows.width
    for row in range(count):
        values = rows.residual + rows.shards[row] * width
        peak = 0.0
        for index in range(width):
            peak = max(peak, abs(values[index]))
        scale = rows.scales[row]
        while may_coarsen and peak >= most_bias * 2.0**scale and scale < _COARSEST:
            scale += 1
        unit = 2.0**scale
        levels_per_one = 1 / unit
        bias = round(min(peak * levels_per_one, most_bias))
        lanes = rows.lanes + row * width
        for index in range(width):
            level = round(min(max(values[index] * levels_per_one, -bias), bias))
            values[index] -= level * unit
            lanes[index] = level + bias
        rows.scales[row] = scale
        rows.biases[row] = bias


_TAKE_LEVELS = Compiled(_take_levels)


class Quantiser:
    def __init__(self, sharding: Sharding) -> None:
        self._residual = np.zeros((sharding.shards, sharding.values), np.float32)
        self._flat = self._residual.reshape(-1)[: sharding.shape.parameters]
        self._all_shards = np.arange(sharding.shards)
        self._shards, scales, biases = np.zeros((3, sharding.shards), np.int64)
        self._out = Quantised(np.zeros(self._residual.shape, np.uint16), scales, biases)
        self._rows = rows = _Rows.allocate()
        rows.width, rows.residual = sharding.values, pointer_to(Singles, self._residual)
        rows.shards = pointer_to(Words, self._shards)
        rows.lanes = pointer_to(Shorts, self._out.lanes)
        rows.scales, rows.biases = pointer_to(Words, scales), pointer_to(Words, biases)

    def quantise(self, update: Floats, published_scales: Integers) -> Quantised:
        """A shard too large for its published scale takes a coarser one: nothing is clipped."""
        self._flat += update
        return self._take(self._all_shards, published_scales, _MAX_OWN_BIAS, may_coarsen=True)

    def quantise_some(
        self, shards: Integers, rows: Floats, published_scales: Integers
    ) -> Quantised:
        """The same, for a row of values for each of `shards`."""
        self._residual[shards] += rows
        return self._take(shards, published_scales[shards], _MAX_OWN_BIAS, may_coarsen=True)

    def quantise_within(self, update: Floats, scales: Integers, most_bias: int) -> Quantised:
        """At exactly these scales. What exceeds the bias is carried on, as what rounding leaves."""
        self._flat += update
        return self._take(self._all_shards, scales, most_bias, may_coarsen=False)

    def _take(
        self, shards: Integers, scales: Integers, most_bias: int, *, may_coarsen: bool
    ) -> Quantised:
        count, out = len(shards), self._out
        if count < len(self._shards):
            out = Quantised(out.lanes[:count], out.scales[:count], out.biases[:count])
        self._shards[:count], out.scales[:] = shards, scales
        _TAKE_LEVELS.call(self._rows.address, count, most_bias, may_coarsen)
        return out
