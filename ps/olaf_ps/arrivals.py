"""Screens segments as they arrive, a run at a time: only what is intact and new goes further.

A run is consecutive segments of one envelope, so the server checks that once for them all.
"""

from collections import Counter
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from olaf_core.datagrams import Batch, Datagrams, datagram_at
from olaf_core.native import Compiled, pointer_to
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
_WINDOW = 64
_MAX_MAGNITUDE = 1e12  # Its square still fits a float32, so no update can make a weight NaN.


class Outcome(IntEnum):
    """What became of a segment. Each is counted under its name."""

    ACCEPTED = 0
    """So far. The trainer makes it one of the next two."""
    APPLIED = 1
    STALE = 2
    CORRUPT = 3
    DUPLICATE = 4
    REPEATED = 5


_NAMES = [outcome.name.lower() for outcome in Outcome]


class Run(Struct):
    segments: Segment
    outcomes: Bytes
    count: int
    clusters: Bytes
    """Of each segment that is owed a credit."""
    credits: int
    flags: int
    """Those of all accepted segments together."""


class _Screen(Struct):
    shards: int
    lane_bytes: int
    last_lane_bytes: int
    newest: int
    """The highest sequence number of this epoch, or -1."""
    seen: int
    """A bit for it, and for each of those just before it."""


def magnitude_of(segment: Segment) -> float:
    """No value in it is larger."""
    return segment.bias * 2.0**segment.scale


def _judge(screen: _Screen, segment: Segment) -> int:
    if not _is_intact(screen, segment) or magnitude_of(segment) >= _MAX_MAGNITUDE:
        return Outcome.CORRUPT
    if not _is_new(screen, segment.seq):
        return Outcome.DUPLICATE
    return Outcome.ACCEPTED


def _is_intact(screen: _Screen, segment: Segment) -> bool:
    size = screen.last_lane_bytes if segment.shard == screen.shards - 1 else screen.lane_bytes
    if segment.shard >= screen.shards or segment.contributors == 0 or segment.lane_bytes != size:
        return False
    highest = 0
    lanes = segment.lanes
    for index in range(size // 2):
        highest = max(highest, swapped(lanes[index]))
    return highest <= 2 * segment.bias and due_check(segment) == segment.check


def _is_new(screen: _Screen, seq: int) -> bool:
    """Lets each sequence number through once, unless it comes a whole window late."""
    lead = ((seq - screen.newest + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)
    if screen.newest < 0 or lead > 0:
        screen.seen = screen.seen << lead | 1 if screen.newest >= 0 and lead < _WINDOW else 1
        screen.newest = seq
        return True
    if -lead >= _WINDOW or screen.seen >> -lead & 1:
        return False
    screen.seen |= 1 << -lead
    return True


def _screen(screen: _Screen, run: Run, batch: Batch, first: int) -> int:
    run.count = 0
    run.credits = 0
    run.flags = 0
    for index in range(first, min(batch.count, first + _LONGEST_RUN)):
        datagram = datagram_at(batch, index)
        is_whole = batch.lengths[index] >= HEADER_BYTES
        if not (is_whole and share_an_envelope(datagram, datagram_at(batch, first))):
            break
        segment = run.segments + run.count
        read_segment(segment, datagram, batch.lengths[index])
        run.outcomes[run.count] = _judge(screen, segment)
        if run.outcomes[run.count] == Outcome.ACCEPTED:
            run.clusters[run.credits] = segment.cluster
            run.credits += 1
            run.flags |= segment.flags
        run.count += 1
    return run.count


_SCREEN = Compiled(_screen)


class Arrivals:
    """Holds the latest run, whose segments point into their batch."""

    def __init__(self, sharding: Sharding) -> None:
        self._screen = screen = _Screen.allocate()
        screen.shards, screen.lane_bytes = sharding.shards, 2 * sharding.values
        screen.last_lane_bytes = 2 * sharding.lanes(sharding.shards - 1)
        outcomes, clusters = np.zeros((2, _LONGEST_RUN), np.uint8)
        self._outcomes, self._clusters = outcomes.data, clusters.data
        self._segments, self._count = Segment.allocate(_LONGEST_RUN), 0
        self.run = run = Run.allocate()
        run.segments = self._segments
        run.outcomes, run.clusters = pointer_to(Bytes, outcomes), pointer_to(Bytes, clusters)
        self.begin_epoch()

    def begin_epoch(self) -> None:
        self._screen.newest = -1

    @property
    def newest(self) -> int | None:
        """The sequence number to credit."""
        newest = self._screen.newest
        return None if newest < 0 else newest

    def screen(self, datagrams: Datagrams, first: int) -> int:
        """Takes the run that begins with the segment at `first`, and returns its length."""
        batch = datagrams.batch.address
        self._count = _SCREEN.call(self._screen.address, self.run.address, batch, first)
        return self._count

    @property
    def clusters(self) -> dict[int, None]:
        """Those that are owed a credit, in the order of their arrival."""
        return dict.fromkeys(self._clusters[: self.run.credits])

    def accepted(self) -> Iterator[tuple[int, Segment]]:
        """For a rule written in Python, which is too slow to look at every run."""
        for index, outcome in enumerate(self._outcomes[: self._count]):
            if outcome == Outcome.ACCEPTED:
                yield index, self._segments + index

    def refuse(self, index: int, outcome: Outcome) -> None:
        self._outcomes[index] = outcome

    def count_into(self, counts: Counter[str]) -> None:
        outcomes = self._outcomes[: self._count].tobytes()
        for outcome in set(outcomes):
            counts[_NAMES[outcome]] += outcomes.count(outcome)
