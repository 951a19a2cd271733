"""Keeps absurd updates, rewards and statistics from the model, and shuts out who sends them."""

import math

import numpy as np

from olaf_core.wire import Flag
from olaf_core.wire.layouts import Message
from olaf_core.wire.segments import Segment
from olaf_ps.arrivals import magnitude_of
from olaf_ps.bound import Bound
from olaf_ps.lives import Means
from olaf_ps.roster import OTHER_MODEL, Roster


class Guard:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        # The squares of the ceilings still fit a float32, so nothing can make a weight NaN.
        self.updates = Bound(1e4, 1e12, roster)
        self._rewards = Bound(1e6, 1e18, roster)
        self._statistics = Bound(1e6, 1e18, roster)
        self._counts = Bound(math.inf, 1e15, roster)

    def passes_update(self, segment: Segment, now_us: int) -> bool:
        """A huge update has a scale of its own and merges with no honest one, so the worker that
        the segment names is its author. In `sync` all share a scale, and nobody is blamed."""
        size = magnitude_of(segment) / segment.contributors
        if self.updates.passes(size):
            return True
        if segment.flags & Flag.IN_ROUND.value:
            return False
        return self._appeal(
            self.updates, "huge updates", size, segment.worker, _stamp(segment), now_us
        )

    def blame_for_shape(self, segment: Segment, now_us: int) -> None:
        """For an undamaged segment of the wrong length, which merges with no other either."""
        reason = f"updates of {OTHER_MODEL}"
        self._appeal(self.updates, reason, math.inf, segment.worker, _stamp(segment), now_us)

    def passes_counts(self, report: Message, now_us: int) -> bool:
        size = max(report.samples, report.env_steps) if report.samples >= 0 else math.nan
        return self._passes(self._counts, "counts", size, report.worker, math.nan, now_us)

    def passes_statistics(self, report: Message, means: Means, now_us: int) -> bool:
        """Totals repeat one spike in every report, so only a sum that goes on growing is blamed."""
        mean, square = np.abs(means).max(axis=0, initial=0).tolist()
        size = math.nan if math.isnan(mean + square) else max(mean, math.sqrt(square))
        squares = _rounded(size * size * report.samples)
        return self._passes(self._statistics, "statistics", size, report.worker, squares, now_us)

    def passes_reward(self, report: Message, now_us: int) -> bool:
        """A mean of recent episodes repeats one spike too."""
        size = 0.0 if math.isnan(report.reward) else abs(report.reward)
        return self._passes(self._rewards, "rewards", size, report.worker, _rounded(size), now_us)

    def _passes(
        self, bound: Bound, what: str, size: float, worker: int, stamp: float, now_us: int
    ) -> bool:
        if bound.passes(size):
            return True
        reason = f"{'NaN' if math.isnan(size) else 'huge'} {what}"
        return self._appeal(bound, reason, size, worker, stamp, now_us)

    def _appeal(
        self, bound: Bound, reason: str, size: float, worker: int, stamp: float, now_us: int
    ) -> bool:
        if worker in self._roster.barred_numbers:
            return False
        if bound.appeal(size, worker, stamp, now_us):
            return True
        if bound.convicts(worker):
            self._roster.shut_out(worker, reason)
        return False


def _stamp(segment: Segment) -> float:
    """An update's segments are one strike, if they have a time to tell that by."""
    return segment.generated_us or math.nan


def _rounded(figure: float) -> float:
    """So that ordinary values beside a spike do not move it. NaN unless it is finite."""
    return float(f"{figure:.5g}") if math.isfinite(figure) else math.nan
