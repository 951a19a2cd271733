"""The versions that the server has published lately."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from olaf_core.model import Bits
from olaf_core.wire.serial import unwrap
from olaf_pulse.flat import hash_bits


@dataclass(frozen=True)
class Version:
    number: int
    view: Bits
    hash: int
    shard_steps: NDArray[np.int64]
    """How often each shard had been stepped, from which staleness is counted."""


class History:
    def __init__(self, length: int, number: int, view: Bits, steps: NDArray[np.int64]) -> None:
        self._length = length
        self.newest = Version(number, view, hash_bits(view), steps.copy())
        self._versions = {number: self.newest}

    def add(self, view: Bits, steps: NDArray[np.int64]) -> Version:
        self.newest = Version(self.newest.number + 1, view, hash_bits(view), steps.copy())
        self._versions[self.newest.number] = self.newest
        self._versions.pop(self.newest.number - self._length, None)
        return self.newest

    def find(self, wire_number: int) -> Version | None:
        return self._versions.get(unwrap(wire_number, self.newest.number))

    def with_hash(self, hash_: int) -> Version | None:
        return next((version for version in self._versions.values() if version.hash == hash_), None)
