"""Notices when a damaged header has left a switch waiting for an epoch or number yet to come.

The switch then drops all that a worker sends, or all of the server's own credits. Heartbeats carry
both cures, and neither harms a switch that was well.
"""

from collections.abc import Iterable
from typing import NamedTuple

from olaf_core.plan import JobPlan
from olaf_core.status import Member
from olaf_core.timing import Timing
from olaf_core.wire.layouts import Message
from olaf_core.wire.serial import ahead

_UNSEEN_UPDATES = 4
# A merged segment names only its last contributor, so on a busy link each needs some turns.
_TURNS = 32
_LEAST_PATIENCE_US = 50_000


class _Mark(NamedTuple):
    at_us: int
    updates_sent: int
    is_suspect: bool


class Stuck:
    def __init__(self, job: JobPlan, named_us: dict[int, int]) -> None:
        """`named_us` has the time of the latest segment that named each worker."""
        self._named_us = named_us
        self._hush_us = Timing.of(job).hush_us
        self._update_us = 8e6 * job.sharding.shards * job.sharding.frame_bytes / job.up_bps
        self._marks: dict[int, _Mark] = {}
        self._to_call: dict[int, None] = {}
        self._missed_us: dict[int, int] = {}
        self._is_reset_due = False

    def take_report(self, report: Message, workers: int, now_us: int) -> None:
        """Looks for a worker that says it sends, and that no segment names."""
        worker, sent = report.worker, report.updates_sent
        mark = self._marks.get(worker)
        is_seen = mark is None or self._named_us.get(worker, -1) >= mark.at_us
        if mark is None or is_seen or not mark.is_suspect or ahead(sent, mark.updates_sent) < 0:
            self._marks[worker] = _Mark(now_us, sent, is_suspect=not is_seen)
        elif ahead(sent, mark.updates_sent) >= _UNSEEN_UPDATES and now_us - mark.at_us > max(
            _TURNS * workers * self._update_us, _LEAST_PATIENCE_US
        ):
            self._marks[worker] = _Mark(now_us, sent, is_suspect=True)
            self._to_call[worker] = None

    def take_rejoin(self, join: Message, members: Iterable[Member], now_us: int) -> None:
        """A worker that knows this server misses its heartbeats.

        So it does after any pause of the server or the switch. It takes a second such join, with
        no segment from that switch's workers in between.
        """
        first_us = self._missed_us.get(join.switch_id)
        if first_us is not None and now_us - first_us < self._hush_us // 2:
            return
        self._missed_us[join.switch_id] = now_us
        if first_us is not None:
            beside = (m.number for m in members if m.switch_id == join.switch_id)
            self._is_reset_due |= all(self._named_us.get(w, -1) < first_us for w in beside)

    def pop_worker(self) -> int:
        """The worker that the next heartbeat tells to knock, or zero."""
        worker = next(iter(self._to_call), 0)
        self._to_call.pop(worker, None)
        return worker

    def pop_reset(self) -> bool:
        """Whether the next heartbeat follows one of the opposite epoch.

        A switch takes any server epoch that is not before its own. Of two opposite numbers neither
        is before the other, so the pair brings it back from wherever it was.
        """
        is_due, self._is_reset_due = self._is_reset_due, False
        return is_due
