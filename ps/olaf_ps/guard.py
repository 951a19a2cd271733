"""Keeps absurd updates, rewards and statistics from the model, and shuts out who sends them."""

import math

import numpy as np

from olaf_core.wire import Flag
from olaf_core.wire.layouts import Message
from olaf_core.wire.segments import Segment
from olaf_ps.arrivals import magnitude_of
from olaf_ps.lives import Means
from olaf_ps.roster import OTHER_MODEL, Roster
from olaf_ps.screen import Screen


class Guard:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        timing = roster.timing
        # The squares of the ceilings still fit a float32, so nothing can make a weight NaN.
        self.updates = Screen(1e4, 1e12, timing)
        self._rewards = Screen(1e6, 1e18, timing)
        self._statistics = Screen(1e6, 1e18, timing)
        self._counts = Screen(math.inf, 1e15, timing)

    def passes_update(self, segment: Segment, now_us: int) -> bool:
        """A huge update has a scale of its own and merges with no honest one, so the worker that
        the segment names is its author. In `sync` all share a scale, and nobody is blamed."""
        size = magnitude_of(segment) / segment.contributors
        if self.updates.passes(size):
            return True
        if segment.flags & Flag.IN_ROUND.value:
            return False
        return self._appeal(self.updates, size, segment, "huge updates", now_us)

    def blame_for_shape(self, segment: Segment, now_us: int) -> None:
        """For an undamaged segment of the wrong length, which merges with no other either."""
        self._appeal(self.updates, math.inf, segment, f"updates of {OTHER_MODEL}", now_us)

    def passes_report(self, report: Message, means: Means, now_us: int) -> bool:
        mean, square = np.abs(means).max(axis=0, initial=0).tolist()
        largest = math.nan if math.isnan(mean + square) else max(mean, math.sqrt(square))
        counted = max(report.samples, report.env_steps) if report.samples >= 0 else math.nan
        sizes = (
            (self._counts, counted, "counts"),
            (self._statistics, largest, "statistics"),
            (self._rewards, 0.0 if math.isnan(report.reward) else abs(report.reward), "rewards"),
        )
        passed = [
            screen.passes(size)
            or self._appeal(screen, size, report, f"{_kind_of(size)} {what}", now_us)
            for screen, size, what in sizes
        ]
        return all(passed)

    def _appeal(
        self, screen: Screen, size: float, message: Message, reason: str, now_us: int
    ) -> bool:
        stamp = getattr(message, "generated_us", message.seq)
        if screen.appeal(size, message.worker, stamp, self._roster.lives.senders(), now_us):
            return True
        if screen.convicts(message.worker):
            self._roster.shut_out(message.worker, reason)
        return False


def _kind_of(size: float) -> str:
    return "NaN" if math.isnan(size) else "huge"
