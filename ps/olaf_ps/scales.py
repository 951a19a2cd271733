"""Chooses the scale at which workers quantise each shard.

A finer scale rounds less, and a coarser one leaves more room to merge. Segments whose scales
differ cannot merge at all, so a scale changes only when it has drifted far from what is wanted.
"""

from math import ceil, log2

import numpy as np

from olaf_core.native import pointer_to
from olaf_switch.native.memory import Doubles, Struct, Words

INITIAL_SCALE = -12
_WANTED_BIAS_BITS = 12  # A merged segment's bias then has three bits of headroom.
_COARSER_AT_BITS = 1.5
_FINER_AT_BITS = -3.5
_FADE = 0.98
_WARM_UP_SEGMENTS = 8


class ScaleState(Struct):
    """An entry for each shard."""

    current: Words
    peaks: Doubles
    seen: Words


def observe(state: ScaleState, shard: int, magnitude: float) -> None:
    """`magnitude` is an arrived segment's bias times its unit."""
    peak = max(magnitude, _FADE * state.peaks[shard])
    state.peaks[shard] = peak
    state.seen[shard] += 1
    current = state.current[shard]
    wanted = (log2(peak) if peak > 0 else current - 1.0) - _WANTED_BIAS_BITS
    may_refine = state.seen[shard] >= _WARM_UP_SEGMENTS
    if wanted - current > _COARSER_AT_BITS or (wanted - current < _FINER_AT_BITS and may_refine):
        state.current[shard] = min(max(ceil(wanted), -60), 60)
        state.seen[shard] = 0


class Scales:
    def __init__(self, shards: int) -> None:
        self.current = np.full(shards, INITIAL_SCALE, np.int64)
        self._peaks, self._seen = np.zeros(shards), np.zeros(shards, np.int64)
        self.state = state = ScaleState.allocate()
        state.current, state.seen = pointer_to(Words, self.current), pointer_to(Words, self._seen)
        state.peaks = pointer_to(Doubles, self._peaks)

    def observe(self, shard: int, magnitude: float) -> None:
        observe(self.state, shard, magnitude)
