"""Tells a worker whose values are absurd from a task whose values are large."""

import math
from dataclasses import dataclass

from olaf_ps.roster import Roster

_STRIKES = 8


@dataclass
class _Strikes:
    first_us: int
    last_us: int
    stamp: float = -math.inf
    count: int = 0


class Bound:
    """Lets a size pass if it is within `leeway` times the largest so far, or of 1.

    A larger one passes once most workers send such, but never one beyond the `ceiling`.
    """

    def __init__(self, leeway: float, ceiling: float, roster: Roster) -> None:
        self._leeway = leeway
        self._ceiling = ceiling
        self._roster = roster
        self.peak = 1.0
        self._strikes: dict[int, _Strikes] = {}
        self._first_appeal_us: int | None = None

    def passes(self, size: float) -> bool:
        if size <= self.peak:
            return True
        if is_near := size <= self._leeway * self.peak and size < self._ceiling:
            self.peak = size
        return is_near

    def appeal(self, size: float, worker: int, stamp: float, now_us: int) -> bool:
        """Whether a size that did not pass is the task's own.

        It is a further strike against its worker only if its `stamp` has risen, or is NaN.
        """
        self._drop_void_strikes(now_us)
        strikes = self._strikes.setdefault(worker, _Strikes(now_us, now_us))
        if not stamp <= strikes.stamp:
            strikes.count, strikes.stamp = strikes.count + 1, stamp
        strikes.last_us = now_us
        if not (size < self._ceiling and 2 * len(self._strikes) > self._voters(now_us)):
            return False
        self.peak = size
        self._strikes.clear()
        return True

    def convicts(self, worker: int) -> bool:
        """True once, when it has gone on for long enough for the others to have agreed."""
        strikes = self._strikes[worker]
        has_lasted = strikes.last_us - strikes.first_us >= self._roster.timing.silence_us
        if is_guilty := has_lasted and strikes.count >= _STRIKES:
            del self._strikes[worker]
        return is_guilty

    def _drop_void_strikes(self, now_us: int) -> None:
        """Strikes are votes too, and a worker that is shut out has none."""
        since_us, barred = now_us - self._roster.timing.forget_us, self._roster.barred_numbers
        self._strikes = {
            worker: strikes
            for worker, strikes in self._strikes.items()
            if strikes.last_us > since_us and worker not in barred
        }

    def _voters(self, now_us: int) -> int:
        """At first also those yet to send, or a broken worker would win by being the quickest."""
        roster = self._roster
        if self._first_appeal_us is None:
            self._first_appeal_us = now_us
        is_early = now_us - self._first_appeal_us < roster.timing.silence_us
        return max(len({*roster.lives.senders(), *self._strikes}), roster.expected * is_early)
