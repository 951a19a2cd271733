"""Keeps a switch's counters rising over a run, though the switch starts from zero again."""

from collections import Counter, defaultdict

from olaf_controller.counters import with_sums

ByJob = dict[int, Counter[str]]


class RunningTotals:
    def __init__(self) -> None:
        self._earlier: ByJob = defaultdict(Counter)
        self._last: ByJob = {}

    def including(self, reading: ByJob) -> ByJob:
        """A counter that has fallen shows a restart. What waited then counts as expired."""
        if any(counts - reading.get(job, Counter()) for job, counts in self._last.items()):
            for job, counts in self._last.items():
                self._earlier[job].update(counts, expired=with_sums(counts)["waiting"])
        self._last = reading
        totals: ByJob = defaultdict(Counter)
        for job, counts in [*self._earlier.items(), *reading.items()]:
            totals[job].update(counts)
        return totals
