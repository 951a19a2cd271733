"""Many frames at once, as numpy arrays."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Frames:
    """Frame i is `data[offsets[i]:][:lengths[i]]`, on `ports[i]`, at `times_us[i]`."""

    data: NDArray[np.uint8]
    offsets: NDArray[np.int64]
    lengths: NDArray[np.int64]
    ports: NDArray[np.int64]
    times_us: NDArray[np.int64]

    @classmethod
    def of(cls, frames: Iterable[tuple[int, bytes, int]]) -> Self:
        """From (port, frame, time_us) for each."""
        ports, contents, times_us = tuple(zip(*frames, strict=True)) or ((), (), ())
        lengths = np.array([len(content) for content in contents], np.int64)
        data = np.frombuffer(bytearray().join(contents), np.uint8)
        offsets = np.cumsum(lengths) - lengths
        return cls(data, offsets, lengths, np.array(ports, np.int64), np.array(times_us, np.int64))

    def __len__(self) -> int:
        return len(self.offsets)

    def __iter__(self) -> Iterator[tuple[int, bytes, int]]:
        columns = (self.offsets, self.lengths, self.ports, self.times_us)
        for offset, length, port, time_us in zip(*(c.tolist() for c in columns), strict=True):
            yield port, self.data[offset : offset + length].tobytes(), time_us
