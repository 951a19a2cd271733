"""The rules of the in-memory buffer, with no socket and no clock. line.lua has them for Redis."""

import itertools
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass

from olaf_core.wire.serial import ahead
from olaf_workers.experience.backend import (
    MAX_DELIVERY_BUNDLES,
    RECENT_WEIGHT,
    Backlog,
    Demand,
    Limits,
    Parcel,
)
from olaf_workers.experience.bundle import MAX_BYTES, Bundle


@dataclass(slots=True)
class _Entry:
    receipt: bytes
    data: bytes
    trajectories: int
    steps: int
    version: int
    server_epoch: int
    arrived_us: int
    due_us: int = 0
    deliveries: int = 0


class Line:
    """First in, first out. It stays fresh by staying short: generators pause when it is long."""

    def __init__(self, limits: Limits, first_receipt: int = 0) -> None:
        self._limits = limits
        self._receipts = itertools.count(first_receipt)
        self._waiting: deque[_Entry] = deque()
        self._held: OrderedDict[bytes, _Entry] = OrderedDict()
        self._counts: Counter[str] = Counter()
        self._recent_age_us = 0.0
        self.passes = 0
        """Each lets one paused generator go on. If all went at once, they would flood the line."""

    @property
    def has_room(self) -> bool:
        if not self._waiting:
            return True
        counts, limits, first = self._counts, self._limits, self._waiting[0]
        return (
            counts["steps"] < limits.ahead_steps
            and counts["trajectories"] + counts["held"] + first.trajectories <= limits.trajectories
            and counts["bytes"] + len(first.data) <= limits.bytes
        )

    def store(self, bundle: Bundle, data: bytes, now_us: int) -> None:
        receipt = next(self._receipts).to_bytes(8)
        model = bundle.version, bundle.server_epoch
        entry = _Entry(receipt, data, bundle.trajectories, bundle.steps, *model, now_us)
        self._waiting.append(entry)
        counts, limits = self._counts, self._limits
        counts["received"] += bundle.trajectories
        counts["trajectories"] += bundle.trajectories
        counts["steps"] += bundle.steps
        counts["bytes"] += len(data)
        self._evict_stale(now_us)
        while self._waiting and (
            counts["trajectories"] + counts["held"] > limits.trajectories
            or counts["bytes"] > limits.bytes
        ):
            self._settle(self._next(), "overflowed")
        if not self.has_room:
            self.passes = 0

    def use_pass(self) -> bool:
        if not self.passes:
            return False
        self.passes -= 1
        return True

    def is_empty(self, now_us: int) -> bool:
        self._evict_stale(now_us)
        return not self._waiting

    def take(self, demand: Demand, now_us: int) -> list[Parcel]:
        """Nothing, while fewer steps wait than the demand's least and more can come."""
        length = len(self._waiting)
        self._evict_stale(now_us, demand)
        is_short = self._counts["steps"] < demand.least_steps and self.has_room
        parcels: list[Parcel] = []
        steps = size = 0
        while steps < demand.steps and size < MAX_BYTES and len(parcels) < MAX_DELIVERY_BUNDLES:
            entry = self._overdue(now_us)
            if not entry and (not self._waiting or (is_short and not parcels)):
                break
            entry = entry or self._next()
            if outcome := self._fault(entry, now_us, demand):
                self._settle(entry, outcome)
            else:
                parcels.append(self._deliver(entry, now_us))
                steps, size = steps + entry.steps, size + len(entry.data)
        self._grant_passes(length - len(self._waiting))
        return parcels

    def renew(self, receipts: list[bytes], now_us: int) -> None:
        for receipt in receipts:
            if receipt in self._held:
                self._held[receipt].due_us = now_us + self._limits.lease_us
                self._held.move_to_end(receipt)

    def acknowledge(self, receipts: list[bytes]) -> None:
        had_room, count = self.has_room, len(self._held)
        for receipt in receipts:
            if receipt in self._held:
                self._settle(self._release(receipt), "acknowledged")
        if not had_room:
            self._grant_passes(count - len(self._held))

    def backlog(self, now_us: int) -> Backlog:
        oldest_us = 0 if self.is_empty(now_us) else now_us - self._waiting[0].arrived_us
        return Backlog(
            oldest_age_ms=oldest_us / 1000,
            recent_age_ms=self._recent_age_us / 1000,
            has_room=self.has_room,
            **self._counts,
        )

    def _fault(self, entry: _Entry, now_us: int, demand: Demand | None) -> str | None:
        """The outcome of a bundle that nobody should learn from."""
        if entry.deliveries >= self._limits.deliveries:
            return "abandoned"
        if now_us - entry.arrived_us > self._limits.age_us:
            return "expired"
        if demand is None:
            return None
        is_known = demand.server_epoch and entry.server_epoch
        restarts = ahead(demand.server_epoch, entry.server_epoch) if is_known else 0
        lags = ahead(demand.version, entry.version) > self._limits.lag
        return "lagged" if restarts > 0 or (restarts == 0 and lags) else None

    def _evict_stale(self, now_us: int, demand: Demand | None = None) -> None:
        while self._waiting and (outcome := self._fault(self._waiting[0], now_us, demand)):
            self._settle(self._next(), outcome)

    def _next(self) -> _Entry:
        entry = self._waiting.popleft()
        self._counts["trajectories"] -= entry.trajectories
        self._counts["steps"] -= entry.steps
        return entry

    def _overdue(self, now_us: int) -> _Entry | None:
        first = next(iter(self._held.values()), None)
        return self._release(first.receipt) if first and first.due_us <= now_us else None

    def _deliver(self, entry: _Entry, now_us: int) -> Parcel:
        if entry.deliveries:
            self._counts["redelivered"] += entry.trajectories
        entry.deliveries += 1
        entry.due_us = now_us + self._limits.lease_us
        self._held[entry.receipt] = entry
        self._counts["held"] += entry.trajectories
        self._recent_age_us += RECENT_WEIGHT * (now_us - entry.arrived_us - self._recent_age_us)
        return Parcel(entry.receipt, entry.data)

    def _release(self, receipt: bytes) -> _Entry:
        entry = self._held.pop(receipt)
        self._counts["held"] -= entry.trajectories
        return entry

    def _settle(self, entry: _Entry, outcome: str) -> None:
        self._counts[outcome] += entry.trajectories
        self._counts["bytes"] -= len(entry.data)

    def _grant_passes(self, count: int) -> None:
        if self.has_room:
            self.passes += count
