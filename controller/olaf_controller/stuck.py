"""Gives a switch a new epoch when its next hop is heard, but credits nothing that it sends.

A damaged epoch or sequence number, or a clock that was set back, can leave the next hop waiting
for numbers yet to come.
"""

import finsy as fy

from olaf_controller.connection import Connection
from olaf_core.experiment.topology import ROOT
from olaf_core.plan import Plan
from olaf_core.timing import Timing
from olaf_core.wire.serial import as_epoch

_LEAST_TIMEOUTS = 3
_THIRD_OF_A_TURN = 2**32 // 3

Credits = dict[int, tuple[int, int]]
"""By job, the switch's counters `credits` and `timeouts`. Only a next hop's word moves either."""


async def read_credits(switch: Connection) -> Credits:
    names = ("credits", "timeouts")
    if not all(map(switch.schema.counters.get, names)):
        return {}
    credits_, timeouts = [
        {
            entry.index or 0: entry.data.packet_count
            for entry in await switch.read([fy.P4CounterEntry(name)])  # type: ignore[list-item]
            if isinstance(entry, fy.P4CounterEntry) and entry.data
        }
        for name in names
    ]
    return {job: (count, timeouts.get(job, 0)) for job, count in credits_.items()}


class CreditWatch:
    def __init__(self, plan: Plan, name: str) -> None:
        link = plan.uplink(name)
        quiet_us = max(Timing.of(job).quiet_us for job in plan.jobs)
        self._patience_s = quiet_us / 1e6 + 4 * (link.delay + link.downward.delay) / 1000
        self._is_root = name == ROOT
        self._marks: dict[int, tuple[int, int, float]] = {}
        self._tried: set[int] = set()

    def next_epoch(self, epoch: int, counts: Credits, now_s: float) -> int | None:
        """The next epoch mends sequence numbers, and a server follows any. A parent switch goes
        over only to one after its own, which two steps of a third reach wherever that is."""
        stuck = set()
        for job, (credits_, timeouts) in counts.items():
            credits_then, timeouts_then, then_s = self._marks.get(job, (-1, 0, now_s))
            if credits_ != credits_then:
                self._tried.discard(job)
            if credits_ != credits_then or timeouts <= timeouts_then:
                self._marks[job] = credits_, timeouts, now_s
            elif timeouts - timeouts_then >= _LEAST_TIMEOUTS and now_s - then_s >= self._patience_s:
                stuck.add(job)
        if not stuck:
            return None
        leaps = bool(stuck & self._tried) and not self._is_root
        self._tried |= stuck
        self._marks = {job: (*pair, now_s) for job, pair in counts.items()}
        return as_epoch(epoch + (_THIRD_OF_A_TURN if leaps else 1))
