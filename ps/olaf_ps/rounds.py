"""The server's part in `sync`: calls each cluster's rounds, and takes each shard of one once."""

import math
from collections.abc import Iterator

import numpy as np

from olaf_core.plan import JobPlan
from olaf_core.timing import Timing
from olaf_core.wire import Flag, Kind
from olaf_core.wire.layouts import ROUND, WANTED, Message
from olaf_core.wire.serial import wrap
from olaf_ps.roster import Roster
from olaf_ps.scales import Scales

_HOST_DELAY_US = 15_000
_CLIPPED_AS_BIAS = 2**14  # Which makes the scale two bits coarser.
_LEAD_MARGIN = 1.5
_LEAD_FADE = 0.75


class _Round:
    """Its scales stay as they were at its start, since segments whose scales differ cannot add."""

    def __init__(self, version: int, members: int, scales: list[int], now_us: int) -> None:
        self.version = wrap(version)
        self.members = members
        self.wanted = np.array([(scale, True) for scale in scales], WANTED.dtype)
        self.missing = len(scales)
        self.began_us = now_us
        self.call_at_us = float(now_us)
        self.patience_us = 0.0


class Rounds:
    """Idle until a worker asks for a round, so the server follows a change of mode."""

    def __init__(
        self, job: JobPlan, roster: Roster, scales: Scales, header: dict[str, int]
    ) -> None:
        self._job = job
        self._roster = roster
        self._scales = scales
        self._header = header
        self._rounds: dict[int, _Round] = {}
        self._complete: list[int] = []
        self._leads_us: dict[int, float] = {}  # From a round's start to its first sum, smoothed.
        service_us = 8e6 * job.sharding.frame_bytes / job.up_bps
        # Longer than the gap between two sums of a cluster, while all clusters take turns.
        self._gap_us = _HOST_DELAY_US + (4 + len(job.settings.clusters)) * service_us
        self._longest_us = Timing.of(job).quiet_us / 2
        self._is_mid_round = False

    def wants_version(self, has_news: bool) -> bool:
        """A version of half a round would only take the link from the one that workers await."""
        return bool(self._complete) or (has_news and not self._is_mid_round)

    def ask(self, cluster: int, version: int, now_us: int) -> None:
        """A worker has heard of no round."""
        round_ = self._rounds.get(cluster)
        if round_ is None:
            self._begin(cluster, version, now_us)
        elif round_.missing:
            round_.call_at_us = min(round_.call_at_us, now_us + self._gap_us)

    @property
    def are_kept(self) -> bool:
        """If not, `take` passes every segment that is of no round, and need not see it."""
        return bool(self._rounds) or self._is_mid_round

    def take(self, segment: Message, now_us: int) -> bool:
        """False if the server has had this shard of this round."""
        round_ = self._rounds.get(segment.cluster)
        self._is_mid_round = bool(segment.flags & Flag.IN_ROUND.value)
        if round_ is None:
            return not self._is_mid_round
        if not self._is_mid_round:
            round_.call_at_us = math.inf  # The switch no longer gathers.
            return True
        if segment.version != round_.version or not round_.wanted["missing"][segment.shard]:
            return False
        if round_.missing == len(round_.wanted):
            self._time_lead(segment.cluster, now_us - round_.began_us)
        if segment.flags & Flag.CLIPPED.value:
            # One worker's share may be used up while the sum is small.
            self._scales.observe(segment.shard, _CLIPPED_AS_BIAS * 2.0**segment.scale)
        round_.wanted["missing"][segment.shard] = False
        round_.missing -= 1
        round_.call_at_us, round_.patience_us = now_us + self._gap_us, self._gap_us
        if not round_.missing:
            round_.call_at_us = math.inf
            self._complete.append(segment.cluster)
        return True

    def publish(self, version: int, now_us: int) -> None:
        """The version holds the result of every complete round, and so begins their next."""
        while self._complete:
            self._begin(self._complete.pop(), version, now_us)

    def calls(self, now_us: int) -> Iterator[bytes]:
        """At a round's start, and again, ever less often, while it makes no progress."""
        for cluster, round_ in self._rounds.items():
            if round_.call_at_us <= now_us:
                round_.call_at_us = now_us + min(round_.patience_us, self._longest_us)
                round_.patience_us = min(2 * round_.patience_us, self._longest_us)
                yield from self._call(cluster, round_)

    @property
    def wake_at_us(self) -> float:
        return min([r.call_at_us for r in self._rounds.values()]) if self._rounds else math.inf

    def _begin(self, cluster: int, version: int, now_us: int) -> None:
        round_ = _Round(version, self._members(cluster), self._scales.current.tolist(), now_us)
        round_.patience_us = self._gap_us + _LEAD_MARGIN * self._leads_us.get(cluster, 0)
        self._rounds[cluster] = round_

    def _time_lead(self, cluster: int, lead_us: int) -> None:
        before_us = self._leads_us.get(cluster, math.inf)
        # It falls at once after a wait for a dead or late worker, and otherwise drifts.
        drifted_us = _LEAD_FADE * before_us + (1 - _LEAD_FADE) * lead_us
        self._leads_us[cluster] = min(drifted_us, 2 * lead_us)

    def _members(self, cluster: int) -> int:
        """The most workers that may add to a sum: those planned, and those that joined beyond."""
        job, members = self._job, self._roster.members.values()
        own = [c.workers for c in job.settings.clusters[cluster - 1 : cluster]]
        planned = sum(job.settings.workers if workers is None else workers for workers in own)
        return planned + sum(m.cluster == cluster and m.number > job.workers for m in members)

    def _call(self, cluster: int, round_: _Round) -> Iterator[bytes]:
        most = (self._job.sharding.max_datagram_bytes - ROUND.size) // WANTED.size
        for first in range(0, len(round_.wanted), most):
            head = ROUND.pack(
                kind=Kind.ROUND,
                cluster=cluster,
                version=round_.version,
                members=round_.members,
                first_shard=first,
                **self._header,
            )
            yield head + round_.wanted[first : first + most].tobytes()
