"""Screens segments as they arrive, a run at a time: only what is intact goes further.

A run is consecutive segments of one envelope, so the server checks that once for them all.
"""

from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from itertools import compress
from operator import not_

import numpy as np

from olaf_core.datagrams import Batch, Datagrams, datagram_at
from olaf_core.native import Compiled, address_of, pointer_to
from olaf_core.shards import Sharding
from olaf_core.wire.segments import (
    HEADER_BYTES,
    Segment,
    due_check,
    read_segment,
    share_an_envelope,
    swapped,
)
from olaf_switch.native.memory import Bytes, Struct

_LONGEST_RUN = 256


class Outcome(IntEnum):
    """What became of a segment. Each is counted under its name."""

    ACCEPTED = 0
    """So far. The trainer makes it one of the next two, and all after those are refusals."""
    APPLIED = 1
    STALE = 2
    CORRUPT = 3
    DUPLICATE = 4
    REPEATED = 5
    MISSHAPEN = 6
    """Undamaged, but of another model."""
    ABSURD = 7


_NAMES = [outcome.name.lower() for outcome in Outcome]


class Run(Struct):
    segments: Segment
    outcomes: Bytes
    count: int


class _Screen(Struct):
    shards: int
    lane_bytes: int
    last_lane_bytes: int


def magnitude_of(segment: Segment) -> float:
    """No value in it is larger."""
    return segment.bias * 2.0**segment.scale


def _outcome(screen: _Screen, segment: Segment) -> int:
    if segment.contributors == 0 or due_check(segment) != segment.check:
        return Outcome.CORRUPT
    size = screen.last_lane_bytes if segment.shard == screen.shards - 1 else screen.lane_bytes
    if segment.shard >= screen.shards or segment.lane_bytes != size:
        return Outcome.MISSHAPEN
    highest = 0
    lanes = segment.lanes
    for index in range(size // 2):
        highest = max(highest, swapped(lanes[index]))
    return Outcome.ACCEPTED if highest <= 2 * segment.bias else Outcome.CORRUPT


def _screen(screen: _Screen, run: Run, batch: Batch, first: int) -> int:
    run.count = 0
    for index in range(first, min(batch.count, first + _LONGEST_RUN)):
        datagram = datagram_at(batch, index)
        is_whole = batch.lengths[index] >= HEADER_BYTES
        if not (is_whole and share_an_envelope(datagram, datagram_at(batch, first))):
            break
        segment = run.segments + run.count
        read_segment(segment, datagram, batch.lengths[index])
        run.outcomes[run.count] = _outcome(screen, segment)
        run.count += 1
    return run.count


_SCREEN = Compiled(_screen)


class Arrivals:
    """Holds the latest run, whose segments point into their batch."""

    def __init__(self, sharding: Sharding) -> None:
        self._screen = screen = _Screen.allocate()
        screen.shards, screen.lane_bytes = sharding.shards, 2 * sharding.values
        screen.last_lane_bytes = 2 * sharding.lanes(sharding.shards - 1)
        self._outcomes, self._segments = (
            np.zeros(_LONGEST_RUN, np.uint8).data,
            np.zeros((_LONGEST_RUN, Segment.SIZE // 8), np.int64),
        )
        self._count = 0
        self.run = run = Run.allocate()
        run.segments = Segment(address_of(self._segments))
        run.outcomes = pointer_to(Bytes, np.asarray(self._outcomes))

    def screen(self, datagrams: Datagrams, first: int) -> int:
        """Takes the run that begins with the segment at `first`, and returns its length."""
        batch = datagrams.batch.address
        self._count = _SCREEN.call(self._screen.address, self.run.address, batch, first)
        return self._count

    def intact(self) -> Iterator[tuple[int, list[int]]]:
        """The index of each, and its fields in the order of `Segment`'s."""
        rows = enumerate(self._segments[: self._count].tolist())
        return compress(rows, map(not_, self._outcomes))

    def misshapen(self) -> list[Segment]:
        outcomes = self._outcomes[: self._count].tobytes()
        if Outcome.MISSHAPEN not in outcomes:
            return []
        return [self[at] for at, outcome in enumerate(outcomes) if outcome == Outcome.MISSHAPEN]

    def __getitem__(self, index: int) -> Segment:
        """Its fields by name, which is several times slower."""
        return self.run.segments + index

    def refuse(self, index: int, outcome: Outcome) -> None:
        self._outcomes[index] = outcome

    def count_into(self, counts: Counter[str]) -> None:
        outcomes = self._outcomes[: self._count].tobytes()
        for outcome in set(outcomes):
            counts[_NAMES[outcome]] += outcomes.count(outcome)
