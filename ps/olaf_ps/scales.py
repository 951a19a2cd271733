"""Chooses the scale at which workers quantise each shard.

A finer scale rounds less, and a coarser one leaves more room to merge. Segments whose scales
differ cannot merge at all, so a scale changes only when it has drifted far from what is wanted.
"""

import math

INITIAL_SCALE = -12
_WANTED_BIAS_BITS = 12  # A merged segment's bias then has three bits of headroom.
_COARSER_AT_BITS = 1.5
_FINER_AT_BITS = -3.5
_FADE = 0.98
_WARM_UP_SEGMENTS = 8


class Scales:
    def __init__(self, shards: int) -> None:
        self.current = [INITIAL_SCALE] * shards
        self._peaks = [0.0] * shards
        self._seen = [0] * shards

    def observe(self, shard: int, magnitude: float) -> None:
        """`magnitude` is an arrived segment's bias times its unit."""
        peak = self._peaks[shard] = max(magnitude, _FADE * self._peaks[shard])
        self._seen[shard] += 1
        wanted = math.log2(peak or 2.0 ** (self.current[shard] - 1)) - _WANTED_BIAS_BITS
        drift = wanted - self.current[shard]
        may_refine = self._seen[shard] >= _WARM_UP_SEGMENTS
        if drift > _COARSER_AT_BITS or (drift < _FINER_AT_BITS and may_refine):
            self.current[shard] = min(max(math.ceil(wanted), -60), 60)
            self._seen[shard] = 0
