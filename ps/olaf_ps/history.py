"""The versions that the server has published lately: a PULSE store in memory."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from olaf_core.model import Bits
from olaf_core.wire.serial import unwrap
from olaf_pulse.flat import hash_bits
from olaf_pulse.store.history import FlatVersion, MemoryStore

_KEPT_PATCHES = 4


@dataclass(frozen=True)
class Version(FlatVersion):
    shard_steps: NDArray[np.int64]
    """How often each shard had been stepped, from which staleness is counted."""


class History(MemoryStore[Version]):
    def __init__(self, length: int, number: int, view: Bits, steps: NDArray[np.int64]) -> None:
        super().__init__(length, Version(number, view, hash_bits(view), steps.copy()))
        self._patch_from = lru_cache(_KEPT_PATCHES)(self._make_patch)

    def catch_up(self, held_hash: int) -> tuple[Version, bytes]:
        """Generators ask often, and many for the same patch."""
        return self._patch_from(held_hash, self.newest.number)

    def _make_patch(self, held_hash: int, _newest: int) -> tuple[Version, bytes]:
        return super().catch_up(held_hash)

    def add(self, view: Bits, steps: NDArray[np.int64]) -> Version:
        self.append(Version(self.newest.number + 1, view, hash_bits(view), steps.copy()))
        return self.newest

    def find(self, wire_number: int) -> Version | None:
        return self.numbered(unwrap(wire_number, self.newest.number))
