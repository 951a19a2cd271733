"""A batch of datagrams in memory that the kernel fills, and that compiled code reads in place."""

from collections.abc import Iterator

import numpy as np

from olaf_core.native import pointer_to
from olaf_switch.native.memory import Bytes, Struct, Words

ROOM_BYTES = 9024
"""For each datagram: more than the largest MTU."""


class Batch(Struct):
    data: Bytes
    lengths: Words
    count: int


def datagram_at(batch: Batch, index: int) -> Bytes:
    return batch.data + index * ROOM_BYTES


class Datagrams:
    def __init__(self, capacity: int) -> None:
        data, lengths = np.zeros(capacity * ROOM_BYTES, np.uint8), np.zeros(capacity, np.int64)
        self._data, self._lengths = data.data, lengths.data
        self.batch = Batch.allocate()
        self.batch.data, self.batch.lengths = pointer_to(Bytes, data), pointer_to(Words, lengths)

    def hold(self, *datagrams: bytes) -> "Datagrams":
        """In place of those that it held. As from a socket, one that is too long is cut short."""
        for index, datagram in enumerate(datagrams):
            self._lengths[index] = length = min(len(datagram), ROOM_BYTES)
            self._data[index * ROOM_BYTES : index * ROOM_BYTES + length] = datagram[:length]
        self.batch.count = len(datagrams)
        return self

    @property
    def lengths(self) -> list[int]:
        return self._lengths[: self.batch.count].tolist()

    def __getitem__(self, index: int) -> bytes:
        start = index * ROOM_BYTES
        return self._data[start : start + self._lengths[index]].tobytes()

    def __iter__(self) -> Iterator[bytes]:
        return map(self.__getitem__, range(self.batch.count))
