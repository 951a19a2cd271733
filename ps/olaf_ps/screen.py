"""Tells a worker whose values are absurd from a task whose values are large."""

from collections.abc import Set
from dataclasses import dataclass

from olaf_core.timing import Timing

_STRIKES = 8


@dataclass
class _Strikes:
    first_us: int
    last_us: int
    stamp: int
    count: int = 1


class Screen:
    """Lets a size pass if it is within `leeway` times the largest so far, or of 1.

    A larger one passes once most workers send such, but never one beyond the `ceiling`.
    """

    def __init__(self, leeway: float, ceiling: float, timing: Timing) -> None:
        self._leeway = leeway
        self._ceiling = ceiling
        self._timing = timing
        self.peak = 1.0
        self._strikes: dict[int, _Strikes] = {}

    def passes(self, size: float) -> bool:
        if size <= self.peak:
            return True
        if is_near := size <= self._leeway * self.peak and size < self._ceiling:
            self.peak = size
        return is_near

    def appeal(self, size: float, worker: int, stamp: int, senders: Set[int], now_us: int) -> bool:
        """Whether a size that did not pass is the task's own. The parts of one update share a
        `stamp`, and count as one strike against its worker."""
        since_us = now_us - self._timing.forget_us
        self._strikes = {w: each for w, each in self._strikes.items() if each.last_us > since_us}
        strikes = self._strikes.setdefault(worker, _Strikes(now_us, now_us, stamp))
        strikes.count += stamp != strikes.stamp
        strikes.last_us, strikes.stamp = now_us, stamp
        if not size < self._ceiling or 2 * len(self._strikes) <= len({*senders, *self._strikes}):
            return False
        self.peak = size
        self._strikes.clear()
        return True

    def convicts(self, worker: int) -> bool:
        """True once, when it has gone on for long enough for the others to have agreed."""
        strikes = self._strikes[worker]
        has_lasted = strikes.last_us - strikes.first_us >= self._timing.silence_us
        if is_guilty := has_lasted and strikes.count >= _STRIKES:
            del self._strikes[worker]
        return is_guilty
