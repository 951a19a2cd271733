"""A worker's part in `sync`: one update for each round, sent again until the server has it all."""

import math
from collections.abc import Iterator

import numpy as np

from olaf_core.plan import JobPlan
from olaf_core.timing import Timing
from olaf_core.wire import Kind, QueueFlag
from olaf_core.wire.lanes import MAX_BIAS
from olaf_core.wire.layouts import OLAF, WANTED, Message
from olaf_core.wire.serial import ahead
from olaf_workers.sender import Sender, Update


class _Round:
    """Named by the version that it starts from."""

    def __init__(self, call: Message, shards: int) -> None:
        self.version: int = call.version
        self.most_bias: int = MAX_BIAS // max(call.members, 1)
        self.scales = np.zeros(shards, np.int64)
        self.has_scale = np.zeros(shards, bool)
        self.segments: list[bytes] = []
        self.sent_us = np.zeros(shards)
        self.overdue_us = 0


class Rounds:
    """Idle unless the switch says that it gathers, so a worker follows a change of mode."""

    def __init__(self, job: JobPlan, sender: Sender) -> None:
        self._shards = job.sharding.shards
        self._timing = Timing.of(job)
        self._sender = sender
        self._round: _Round | None = None
        self._ask_at_us = -math.inf
        self.are_kept = False
        self.is_overdue = False
        """The server has long lacked what this worker sends, so the switch may be dropping it."""

    def hear(self, ack: Message) -> None:
        self.are_kept = bool(ack.congested & QueueFlag.GATHERS.value)

    def takes(self, version: int) -> bool:
        """Whether an update from this version is what the round still lacks of this worker."""
        round_ = self._round
        return (
            round_ is not None
            and not round_.segments
            and bool(round_.has_scale.all())
            and ahead(version, round_.version) >= 0
        )

    def answer(self, call: Message, body: bytes, round_trip_us: int, now_us: int) -> None:
        """Begins the round that the server calls, or sends again what it lacks of this one."""
        wanted = np.frombuffer(body, WANTED.dtype, len(body) // WANTED.size)
        shards = call.first_shard + np.arange(len(wanted))
        if call.first_shard + len(wanted) > self._shards:
            return
        if self._round is None or ahead(call.version, self._round.version) > 0:
            self._round = _Round(call, self._shards)
        round_ = self._round
        if call.version != round_.version:
            return
        self._ask_at_us = now_us + self._timing.quiet_us
        round_.scales[shards], round_.has_scale[shards] = wanted["scale"], True
        if round_.segments and self.are_kept:
            # What left less than a round trip ago had not arrived when the server called.
            is_lost = (wanted["missing"] != 0) & (round_.sent_us[shards] <= now_us - round_trip_us)
            self._send(round_, shards[is_lost].tolist(), now_us)
            if now_us >= round_.overdue_us:
                self.is_overdue, round_.overdue_us = True, now_us + self._timing.silence_us

    def move_to(self, epoch: int) -> None:
        """What is sent again from now on goes in this epoch."""
        self.is_overdue = False
        if round_ := self._round:
            round_.segments = [
                OLAF.pack(**OLAF.unpack(segment)._asdict() | {"epoch": epoch})
                + segment[OLAF.size :]
                for segment in round_.segments
            ]

    def contribute(self, update: Update, header: dict[str, int], now_us: int) -> bool:
        """False if the round has its update already, or went on without this worker."""
        if self._round is None or not self.takes(update.version):
            return False
        round_ = self._round
        round_.segments = self._sender.round_segments(
            update, round_.version, round_.scales, round_.most_bias, header
        )
        round_.overdue_us = now_us + self._timing.silence_us
        self._send(round_, list(range(self._shards)), now_us)
        return True

    def questions(self, header: dict[str, int], now_us: int) -> Iterator[bytes]:
        """Asks for a round while none is heard of."""
        if now_us >= self._ask_at_us:
            self._ask_at_us = now_us + self._timing.ask_us
            yield OLAF.pack(kind=Kind.READY, **header)

    def _send(self, round_: _Round, shards: list[int], now_us: int) -> None:
        """In the same order at every worker, so that sums complete as early as they can."""
        segments = [round_.segments[shard] for shard in shards]
        round_.sent_us[shards] = self._sender.pace(segments, now_us)
