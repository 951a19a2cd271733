"""A worker's protocol, free of sockets and clocks: datagrams in, datagrams out."""

import math
from collections import deque
from collections.abc import Iterator
from random import Random

import numpy as np

from olaf_core.model import Floats, Moments
from olaf_core.plan import JobPlan, WorkerPlan
from olaf_core.timing import Timing
from olaf_core.wire import Kind, Verdict
from olaf_core.wire.checksum import is_sound, mark_of_run, with_checksum
from olaf_core.wire.layouts import JOIN, PROBE, REPAIR, Message, parse
from olaf_core.wire.serial import ahead, as_epoch, wrap
from olaf_workers.follower import Follower
from olaf_workers.knocks import knocks
from olaf_workers.rounds import Rounds
from olaf_workers.sender import Sender, Update
from olaf_workers.server_clock import ServerClock
from olaf_workers.totals import Totals
from olaf_workers.verdicts import check_welcome

_TICK_US = 20_000
_SYNC_EVERY_US = 2_000_000
_HOST_DELAY_US = 20_000
_QUESTIONS_KEPT = 256
_VERSIONS_BELIEVED = 2


def worker_seed(experiment_seed: int, worker: WorkerPlan) -> int:
    """Different for every worker, and the same in every run of a planned one."""
    entropy = [experiment_seed, worker.job, worker.number] if worker.number else None
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


class Session:
    def __init__(self, job: JobPlan, worker: WorkerPlan, epoch: int, seed: int) -> None:
        self._job = job
        self._timing = Timing.of(job)
        self._mark = mark_of_run(job.run_id)
        self._life = epoch
        self._epoch = epoch  # Of its segments, which moves on with every knock.
        self._must_knock = False
        self._header = {"job": job.number, "cluster": worker.cluster, "worker": worker.number}
        self._heard_us: int | None = None
        self._asked_us = -math.inf
        self._unanswered_us: deque[int] = deque(maxlen=_QUESTIONS_KEPT)
        self._announced = 0
        self._round_trip_us = 0
        self._clock = ServerClock()
        self._report_every_us = 0
        self._report_due_us = 0
        self._tick_due_us = 0
        self.server_epoch = 0
        self.sender = Sender(job, Random(seed))
        self._rounds = Rounds(job, self.sender)
        self.follower = self._new_follower(scale=0)
        self.totals = Totals(Moments.empty(job.sharding.shape.statistics))

    @property
    def number(self) -> int:
        return self._header["worker"]

    @property
    def is_admitted(self) -> bool:
        """Heartbeats reach only those whom the switch has admitted."""
        return self._heard_us is not None

    @property
    def may_compute(self) -> bool:
        """In `sync`, a worker that has made its update waits for the round's result."""
        version = self.follower.version
        return not self._rounds.are_kept or (version is not None and self._rounds.takes(version))

    def receive(self, datagram: bytes, now_us: int) -> None:
        message, body = parse(datagram) or (None, b"")
        if message is None or message.job != self._job.number:
            return
        if message.kind == Kind.WELCOME:
            if self._is_answer(message, datagram):
                self._take_welcome(message, now_us)
        elif message.server_epoch != self.server_epoch or not self.server_epoch:
            return  # If the server has started again, its last life's heartbeats will be missed.
        elif message.kind == Kind.PATCH:
            self.follower.stage(message, body, now_us)
        elif message.kind in (Kind.ACK, Kind.HEARTBEAT):
            self._take_ack(message, now_us)
        elif message.kind == Kind.ROUND and message.cluster == self._header["cluster"]:
            if is_sound(datagram, self._mark):
                self._rounds.answer(message, body, self._round_trip_us, now_us)
        elif message.kind == Kind.ECHO and self._is_answer(message, datagram):
            self._set_clock(message, now_us)

    def offer(
        self, values: Floats, version: int, reward: float | None, plain: bool, now_us: int
    ) -> bool:
        """An update that the server would find too old is not sent, lest others merge with it."""
        update = Update(values, version, now_us + self._clock.offset_us, reward, plain)
        header = self._header | {"server_epoch": self.server_epoch, "epoch": self._epoch}
        if self._rounds.are_kept:
            return self._rounds.contribute(update, header, now_us)
        if self.follower.is_far_behind(version):
            return False
        return self.sender.offer(update, self.follower.scales, header, now_us)

    def poll(self, now_us: int) -> list[bytes]:
        """The datagrams to send now."""
        self._tick_due_us = now_us + _TICK_US
        if now_us - (self._heard_us or now_us) > self._timing.lapse_us:
            self._heard_us = None
        if not self.is_admitted:
            return list(self._questions(now_us))
        return [
            *self._repairs(now_us),
            *self.sender.due(now_us),
            *(self._knock() if self._must_knock or self._rounds.is_overdue else ()),
            *self._reports(now_us),
            *self._questions(now_us),
            *(self._readiness(now_us) if self._rounds.are_kept else ()),
        ]

    @property
    def wake_at_us(self) -> int:
        """When `poll` next has something to do, if nothing arrives before."""
        return int(min(self._tick_due_us, self.sender.wake_at_us if self.is_admitted else math.inf))

    def _new_follower(self, scale: int) -> Follower:
        return Follower(self._job.sharding, scale, self._timing.silence_us, self._job.down_bps)

    def _is_answer(self, answer: Message, datagram: bytes) -> bool:
        """Not damaged, nor a late copy. Only the end of the job comes unasked."""
        is_farewell = answer.kind == Kind.WELCOME and answer.verdict == Verdict.FINISHED
        is_due = answer.asked_us in self._unanswered_us or (
            is_farewell and answer.seq != 0 and answer.server_epoch == self.server_epoch
        )
        return is_due and is_sound(datagram, self._mark)

    def _take_welcome(self, welcome: Message, now_us: int) -> None:
        sharding = self._job.sharding
        check_welcome(welcome, sharding)
        is_new_server = welcome.server_epoch != self.server_epoch
        if is_new_server:
            self.server_epoch = welcome.server_epoch
            self._rounds = Rounds(self._job, self.sender)
            self.follower = self._new_follower(welcome.scale)
        if is_new_server or welcome.worker != self.number:
            # What it has reported is counted already: in a checkpoint, or under its last number.
            self.totals = Totals(Moments.empty(sharding.shape.statistics))
            self._life = as_epoch(self._life + 1)
        self._header["worker"] = welcome.worker
        self._report_every_us = 1000 * welcome.report_every_ms
        self._set_clock(welcome, now_us)

    def _take_ack(self, ack: Message, now_us: int) -> None:
        """ACKs have no checksum, so a leap in the version takes two of them."""
        self._heard_us = now_us
        self.sender.hear(ack, now_us)
        self._rounds.hear(ack)
        self._must_knock |= ack.worker == self.number and not self._rounds.are_kept
        believed, self._announced = wrap(self._announced + _VERSIONS_BELIEVED), ack.version
        self.follower.announce(
            believed if ahead(ack.version, believed) > 0 else ack.version, now_us
        )

    def _knock(self) -> list[bytes]:
        datagrams, self._epoch = knocks(self._header, self._epoch)
        self._must_knock = False
        self._rounds.move_to(self._epoch)
        return datagrams

    def _set_clock(self, answer: Message, now_us: int) -> None:
        while self._unanswered_us and self._unanswered_us[0] <= answer.asked_us:
            self._unanswered_us.popleft()
        self._round_trip_us = min(now_us - answer.asked_us, self._timing.quiet_us)
        self._clock.observe(answer.asked_us, answer.answered_us, now_us)

    def _questions(self, now_us: int) -> Iterator[bytes]:
        """Joins while the server is unheard, and probes: often if ACKs stop, else for the clock."""
        timing = self._timing
        is_lost = not self.is_admitted or now_us - (self._heard_us or 0) > timing.hush_us
        is_starved = self.sender.sent_us - self.sender.acked_us > timing.quiet_us
        every_us = timing.ask_us if is_lost or is_starved else max(timing.ask_us, _SYNC_EVERY_US)
        if now_us - self._asked_us < (every_us if self.server_epoch else timing.first_ask_us):
            return
        self._asked_us, shape = now_us, self._job.sharding.shape
        self._unanswered_us.append(now_us)
        fields = self._header | {"server_epoch": self.server_epoch, "asked_us": now_us}
        if is_lost:
            size = {"parameters": shape.parameters, "statistics": shape.statistics}
            yield with_checksum(JOIN.pack(kind=Kind.JOIN, **size, **fields), self._mark)
        else:
            yield with_checksum(PROBE.pack(kind=Kind.PROBE, **fields), self._mark)

    def _readiness(self, now_us: int) -> Iterator[bytes]:
        return self._rounds.questions(self._header | {"server_epoch": self.server_epoch}, now_us)

    def _repairs(self, now_us: int) -> Iterator[bytes]:
        most = (self._job.sharding.max_datagram_bytes - REPAIR.size) // 2
        for version, shards in self.follower.lost(now_us, self._round_trip_us + _HOST_DELAY_US):
            head = REPAIR.pack(
                kind=Kind.REPAIR,
                server_epoch=self.server_epoch,
                version=wrap(version),
                **self._header,
            )
            for first in range(0, len(shards), most):
                yield head + np.array(shards[first : first + most], ">u2").tobytes()

    def _reports(self, now_us: int) -> Iterator[bytes]:
        follower, sender = self.follower, self.sender
        if now_us < self._report_due_us or follower.version is None:
            return
        self._report_due_us = now_us + self._report_every_us
        yield from self.totals.report(
            self._job.sharding.max_datagram_bytes,
            self._mark,
            server_epoch=self.server_epoch,
            worker_epoch=self._life,
            version=wrap(follower.version),
            weights_hash=follower.hash,
            updates_sent=wrap(sender.updates_sent),
            updates_held=wrap(sender.updates_held),
            least_probability=sender.least_probability,
            patch_bytes=follower.patch_bytes,
            catch_up_bytes=follower.catch_up_bytes,
            **self._header,
        )
