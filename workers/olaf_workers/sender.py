"""The way up: whether to send an update, and its segments, paced."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import count
from random import Random

import numpy as np

from olaf_core.model import Floats
from olaf_core.plan import JobPlan
from olaf_core.timing import BURST_US
from olaf_core.wire import Flag, Kind
from olaf_core.wire.lanes import reward_to_wire
from olaf_core.wire.layouts import OLAF, Message
from olaf_core.wire.serial import wrap
from olaf_workers.framing import Framer, Rows
from olaf_workers.quantiser import Integers, Quantiser
from olaf_workers.rules import Feedback, find_rule
from olaf_workers.sparsifier import Sparsifier


@dataclass(frozen=True)
class Update:
    values: Floats
    """A descent direction, for the server to subtract."""
    version: int
    """The version of the model that it came from."""
    generated_us: int
    """On the server's clock."""
    reward: float | None
    plain: bool
    """Whether it is one gradient, which the worker's next makes obsolete."""


class Sender:
    def __init__(self, job: JobPlan, rng: Random) -> None:
        self._settings = job.settings.send
        self._sharding = sharding = job.sharding
        self._rule = find_rule(self._settings.rule)
        self._rng = rng
        self._quantiser = Quantiser(sharding)
        self._framer = Framer(sharding)
        sparse = job.settings.sparse
        self._sparsifier = None if sparse.method == "off" else Sparsifier(sparse, sharding)
        self._all_shards = np.arange(sharding.shards)
        self._service_us = 8e6 * sharding.frame_bytes / job.up_bps
        self._ack: Message | None = None
        self._held: list[Update] = []
        self._skips_in_a_row = 0
        self._offered_us = 0
        self._seq = 0
        self._paced: deque[tuple[float, bytes]] = deque()
        self.sent_us = 0
        self.acked_us = 0
        self.updates_sent = 0
        self.updates_held = 0
        self.least_probability = 1.0

    def hear(self, ack: Message, now_us: int) -> None:
        """A heartbeat brings the queue's state too, but only an ACK says that work got through."""
        if ack.kind == Kind.ACK or self._ack is None:
            self.acked_us = now_us
        self._ack = ack
        if self._sparsifier and ack.kind == Kind.HEARTBEAT:
            self._sparsifier.hear_heartbeat(bool(ack.congested & 1))

    def probability(self, now_us: int) -> float:
        if (ack := self._ack) is None:
            return 1.0
        feedback = Feedback(
            congested=bool(ack.congested & 1),
            active=ack.active,
            queue_use=ack.queue_use / 255,
            capacity_updates=ack.capacity / self._sharding.shards,
            since_ack_ms=(now_us - self.acked_us) / 1000,
        )
        return self._rule(feedback, self._settings)

    def offer(self, update: Update, scales: Integers, header: dict[str, int], now_us: int) -> bool:
        """Sends the update, with those held back before it, or holds it back too."""
        interval_us, self._offered_us = now_us - self._offered_us, now_us
        oldest_us = update.generated_us - 1000 * self._settings.fold_age
        self._held = [*(held for held in self._held if held.generated_us >= oldest_us), update]
        probability = self.probability(now_us)
        self.least_probability = min(self.least_probability, probability)
        if self._rng.random() >= probability and self._skips_in_a_row < self._settings.max_skips:
            self._skips_in_a_row += 1
            self.updates_held += 1
            return False
        rows = self._rows(self._held, scales)
        is_plain = update.plain and len(self._held) == 1 and self._sparsifier is None
        self._held, self._skips_in_a_row = [], 0
        if not len(rows.shards):
            self.updates_held += 1
            return False
        self.updates_sent += 1
        self.sent_us = now_us
        # No faster than the bottleneck could take them, but out before the next update is due.
        gap_us = min(self._service_us, interval_us / 2 / self._sharding.shards)
        segments = self._segments(rows, update, is_plain, header)
        self._paced = deque((now_us, late) for _, late in self._paced)
        self._paced.extend(zip(count(now_us, gap_us), segments, strict=False))
        return True

    def round_segments(
        self, update: Update, round_: int, scales: Integers, most_bias: int, header: dict[str, int]
    ) -> list[bytes]:
        """For `sync`, by shard: they add to those of the cluster's other workers without fail."""
        self.updates_sent += 1
        quantised = self._quantiser.quantise_within(update.values, scales, most_bias)
        flags = Flag.IN_ROUND | (0 if update.plain else Flag.CUMULATIVE)
        flags |= Flag.UNRATED if update.reward is None else 0
        each = np.where(quantised.biases < most_bias, flags, flags | Flag.CLIPPED)
        return self._datagrams(Rows(self._all_shards, quantised, 1, round_), update, each, header)

    def pace(self, segments: list[bytes], now_us: int) -> list[float]:
        """Numbers segments afresh, to go at the bottleneck's rate. Returns when each does."""
        start_us = self._paced[-1][0] + self._service_us if self._paced else now_us
        times_us = [start_us + index * self._service_us for index in range(len(segments))]
        for time_us, segment in zip(times_us, segments, strict=True):
            self.sent_us, self._seq = now_us, wrap(self._seq + 1)
            head = OLAF.pack(**OLAF.unpack(segment)._asdict() | {"seq": self._seq})
            self._paced.append((time_us, head + segment[OLAF.size :]))
        return times_us

    def due(self, now_us: int) -> Iterator[bytes]:
        while self._paced and self._paced[0][0] <= now_us + BURST_US:
            yield self._paced.popleft()[1]

    @property
    def wake_at_us(self) -> float:
        """Another thread may ask, even while `due` is taking the last segment."""
        try:
            return self._paced[0][0] if self._paced else np.inf
        except IndexError:
            return np.inf

    def _rows(self, updates: list[Update], scales: Integers) -> Rows:
        """Folded updates count as contributors, just as if the switch had merged them."""
        total, version = reduce(np.add, [update.values for update in updates]), updates[0].version
        if self._sparsifier is None:
            quantised = self._quantiser.quantise(total, scales)
            return Rows(self._all_shards, quantised, len(updates), version)
        shards, values, contributors, versions = self._sparsifier.release(
            total, len(updates), version
        )
        quantised = self._quantiser.quantise_some(shards, values, scales)
        return Rows(shards, quantised, contributors, versions)

    def _segments(
        self, rows: Rows, newest: Update, is_plain: bool, header: dict[str, int]
    ) -> list[bytes]:
        is_rated = newest.reward is not None and self.updates_sent % self._settings.unrated_every
        flags = (0 if is_rated else Flag.UNRATED.value) | (0 if is_plain else Flag.CUMULATIVE.value)
        # Starting at a random shard, a full queue does not always lose the same layers.
        first = self._rng.randrange(len(rows.shards))
        datagrams = self._datagrams(rows, newest, flags, header, first)
        self._seq = wrap(self._seq + len(datagrams))
        return datagrams[first:] + datagrams[:first]

    def _datagrams(
        self,
        rows: Rows,
        newest: Update,
        flags: int | Integers,
        header: dict[str, int],
        first: int = 0,
    ) -> list[bytes]:
        """In the order of the rows, and numbered from the row `first` on."""
        reward, shared = reward_to_wire(newest.reward or 0.0), {"generated_us": newest.generated_us}
        return self._framer.datagrams(rows, flags, reward, self._seq + 1, first, **header | shared)
