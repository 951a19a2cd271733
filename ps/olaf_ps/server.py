"""The parameter server's protocol, free of sockets and clocks: datagrams in, datagrams out."""

import math
from collections import Counter, OrderedDict
from collections.abc import Iterator

import numpy as np

from olaf_core.checkpoint import Checkpoint
from olaf_core.datagrams import Datagrams
from olaf_core.model import ModelShape
from olaf_core.plan import JobPlan
from olaf_core.status import ServerStatus
from olaf_core.teeth import Teeth
from olaf_core.timing import ACK_SHARE, BURST_US, Timing
from olaf_core.wire import Flag, Kind, Verdict
from olaf_core.wire.lanes import WORD_BYTES, reward_to_wire
from olaf_core.wire.layouts import ACK, FRAMING_BYTES, PROBE, WELCOME, Message, parse
from olaf_core.wire.serial import ReplayWindow, ahead, wrap
from olaf_ps.ages import Ages
from olaf_ps.arrivals import Arrivals, Outcome
from olaf_ps.downlink import Downlink
from olaf_ps.roster import Roster
from olaf_ps.rounds import Rounds
from olaf_ps.scales import INITIAL_SCALE
from olaf_ps.trainer import Trainer

_ORIGIN = ("switch_id", "port", "mac", "ip", "udp_port", "cluster", "worker", "asked_us")
_IN_ROUND = Flag.IN_ROUND.value
_MEAN_REWARD_US = 10


class ParameterServer:
    def __init__(self, job: JobPlan, start: Checkpoint, epoch: int) -> None:
        self.epoch = epoch
        self.counts: Counter[str] = Counter()
        self.roster = Roster(job, start)
        self.trainer = Trainer(job, start, self.counts)
        self._job = job
        self._timing = Timing.of(job)
        self._header = {"job": job.number, "server_epoch": epoch}
        self._downlink = Downlink(
            job.sharding, self.trainer.scales, job.down_bps, self.counts, **self._header
        )
        self._rounds = Rounds(job, self.roster, self.trainer.scales, self._header)
        self._hop_epoch = 0
        self._window = ReplayWindow()
        self._single = Datagrams(1)
        self._arrivals = Arrivals(job.sharding)
        self._ages = Ages(job)
        self._mean_rewards: dict[int, int] = {}
        self._mean_rewards_due_us: dict[int, int] = {}
        self._owed_acks: OrderedDict[int, None] = OrderedDict()
        self._answers: list[bytes] = []
        self._ack_due_us = 0.0
        self._heartbeat_due_us = 0.0
        self._version_due_us = 0
        self._finished_us: int | None = None
        self._numbering_from_us: int | None = None if start.version else 0

    def receive(self, datagram: bytes, now_us: int) -> bool:
        """True if it came from the switch as it is now, which is then where answers go."""
        return self.receive_all(self._single.hold(datagram), now_us) is not None

    def receive_all(self, datagrams: Datagrams, now_us: int) -> int | None:
        """Returns the index of the last that came from the switch as it is now, if any did."""
        lengths, index, last = datagrams.lengths, 0, None
        if lengths:
            self.counts["bytes_up"] += FRAMING_BYTES * len(lengths) + sum(lengths)
        while index < len(lengths):
            message, body = parse(datagrams[index]) or (None, b"")
            if message is None or message.job != self._job.number or message.kind >= Kind.ACK:
                self.counts["unknown"] += 1
            elif not self._is_current_hop(message.epoch):
                self.counts["outdated"] += 1
            elif message.kind == Kind.SEGMENT and self._is_for_this_life(message):
                last = index = index + self._take_segments(datagrams, index, now_us) - 1
            else:
                self._take_message(message, body, now_us)
                last = index
            index += 1
        return last

    def poll(self, now_us: int) -> list[bytes]:
        """The datagrams to send now: credits first, then as many patches as the link allows."""
        urgent = [*self._acks(now_us), *self._answers]
        self._answers.clear()
        for datagram in urgent:
            self._downlink.charge(datagram, now_us)
        if self._has_news and self._downlink.is_idle and now_us >= self._publish_at_us:
            base = self.trainer.history.newest
            self._downlink.publish(base, self.trainer.next_version(self.roster.moments()))
            self._version_due_us = now_us + round(1000 * self._job.settings.server.publish_every)
            self._rounds.publish(self.trainer.history.newest.number, now_us)
        for call in self._rounds.calls(now_us):
            self._downlink.charge(call, now_us)
            urgent.append(call)
        return [*urgent, *self._downlink.due(now_us)]

    @property
    def wake_at_us(self) -> int:
        """When `poll` next has something to do, if nothing arrives before."""
        patch_us = self._publish_at_us if self._has_news else math.inf
        if not self._downlink.is_idle:
            patch_us = self._downlink.free_at_us
        ack_us = self._ack_due_us if self._owed_acks else math.inf
        return math.ceil(min(self._heartbeat_due_us, ack_us, patch_us, self._rounds.wake_at_us))

    def finish(self, now_us: int) -> None:
        """Tells every worker. Heartbeats stop, so one that misses it joins, and hears it then."""
        if self._finished_us is None:
            self._finished_us = now_us
            self._answers += [self._welcome(join, now_us) for join in self.roster.joins.values()]

    def checkpoint(self) -> Checkpoint:
        return self.trainer.checkpoint(self.roster.moments(), self.roster.env_steps)

    def status(self, now_us: int) -> ServerStatus:
        now_us = now_us if self._finished_us is None else self._finished_us
        return ServerStatus(
            version=self.trainer.history.newest.number,
            env_steps=self.roster.env_steps,
            episodes=self.roster.episodes,
            reward=self.roster.mean_of("reward", now_us),
            loss=self.roster.mean_of("loss", now_us),
            counts=dict(sorted(self.counts.items())),
            clusters=self._ages.statuses(now_us),
            workers=self.roster.statuses(),
            is_finished=self._finished_us is not None,
        )

    def teeth(self, now_us: int) -> tuple[Teeth, ...]:
        now_us = now_us if self._finished_us is None else self._finished_us
        return self._ages.deliveries.teeth(now_us)

    @property
    def _has_news(self) -> bool:
        return self._rounds.wants_version(self.trainer.has_news)

    @property
    def _publish_at_us(self) -> float:
        return max(self._version_due_us, self._downlink.free_at_us)

    def _is_current_hop(self, epoch: int) -> bool:
        if self._hop_epoch == 0 or ahead(epoch, self._hop_epoch) > 0:
            self._hop_epoch, self._window = epoch, ReplayWindow()
        return epoch == self._hop_epoch

    def _is_for_this_life(self, message: Message) -> bool:
        return bool(message.server_epoch == self.epoch and self._finished_us is None)

    def _take_segments(self, datagrams: Datagrams, first: int, now_us: int) -> int:
        """Takes the run that begins at `first`, and returns its length."""
        arrivals = self._arrivals
        length = arrivals.screen(datagrams, first)
        self._judge(arrivals, now_us)
        self.trainer.apply(arrivals.run, self.roster.env_steps)
        self._ages.take(arrivals.run, now_us)
        arrivals.count_into(self.counts)
        return length

    def _judge(self, arrivals: Arrivals, now_us: int) -> None:
        """Refuses the intact segments that must not be applied. Only this loop is not compiled."""
        is_new, owed_acks = self._window.accept, self._owed_acks
        has_rounds = self._rounds.are_kept
        for index, (cluster, _worker, seq, _shard, _contributors, flags, *_) in arrivals.intact():
            if not is_new(seq):
                arrivals.refuse(index, Outcome.DUPLICATE)
                continue
            if cluster not in owed_acks:
                owed_acks[cluster] = None
                self._ages.begin(cluster, now_us)
            if (has_rounds or flags & _IN_ROUND) and not self._rounds.take(arrivals[index], now_us):
                arrivals.refuse(index, Outcome.REPEATED)

    def _take_message(self, message: Message, body: bytes, now_us: int) -> None:
        if message.kind == Kind.JOIN:
            if self._may_welcome(message, now_us):
                self._answers.append(self._welcome(message, now_us))
        elif message.kind == Kind.PROBE:
            self._answers.append(PROBE.pack(kind=Kind.ECHO, **self._answer(message, now_us)))
        elif not self._is_for_this_life(message):
            self.counts["outdated"] += 1
        elif message.kind == Kind.REPORT:
            self._take_report(message, body, now_us)
        elif message.kind == Kind.READY:
            self._rounds.ask(message.cluster, self.trainer.history.newest.number, now_us)
        else:
            self._take_repair(message, body, now_us)

    def _take_report(self, report: Message, body: bytes, now_us: int) -> None:
        version = self.trainer.history.find(report.version)
        self.roster.take(report, body, version.hash if version else None, now_us)
        if now_us >= self._mean_rewards_due_us.get(report.cluster, 0):
            # A mean reads every worker's report, so with many workers it is taken less often.
            pairs = len(self.roster.members) * len(self._mean_rewards)
            self._mean_rewards_due_us[report.cluster] = now_us + _MEAN_REWARD_US * pairs
            mean_reward = self.roster.mean_of("reward", now_us, report.cluster)
            self._mean_rewards[report.cluster] = reward_to_wire(mean_reward or 0.0)
        if report.updates_sent:
            self._ages.begin(report.cluster, now_us)  # So that a starved cluster is seen to age.

    def _take_repair(self, repair: Message, body: bytes, now_us: int) -> None:
        if version := self.trainer.history.find(repair.version):
            shards = np.frombuffer(body, ">u2", len(body) // 2).tolist()
            self._downlink.repair(version, shards, now_us)

    def _acks(self, now_us: int) -> Iterator[bytes]:
        while self._owed_acks and self._ack_due_us <= now_us:
            self._ack_due_us = max(self._ack_due_us, now_us - BURST_US)
            self._ack_due_us += self._timing.ack_us / ACK_SHARE
            yield self._ack(Kind.ACK, self._owed_acks.popitem(last=False)[0])
        if now_us >= self._heartbeat_due_us:
            self._heartbeat_due_us = now_us + self._timing.heartbeat_us
            if self._finished_us is None:
                yield self._ack(Kind.HEARTBEAT, 0)

    def _ack(self, kind: Kind, cluster: int) -> bytes:
        credit, words = self._window.newest, self._timing.padding_words
        return ACK.pack(
            kind=kind,
            cluster=cluster,
            words=words,
            epoch=0 if credit is None else self._hop_epoch,
            seq=credit or 0,
            mean_reward=self._mean_rewards.get(cluster, 0),
            version=wrap(self.trainer.history.newest.number - self._downlink.is_sending_version),
            **self._header,
        ) + bytes(words * WORD_BYTES)

    def _answer(self, question: Message, now_us: int) -> dict[str, float | bytes]:
        origin = {name: getattr(question, name) for name in _ORIGIN}
        return {**self._header, **origin, "answered_us": now_us}

    def _may_welcome(self, join: Message, now_us: int) -> bool:
        """After a restart, newcomers wait until earlier workers have taken their numbers back."""
        if self._numbering_from_us is None:
            self._numbering_from_us = now_us + self._timing.quiet_us + 5 * self._timing.ask_us
        return bool(join.worker) or now_us >= self._numbering_from_us

    def _welcome(self, join: Message, now_us: int) -> bytes:
        sharding, number = self._job.sharding, None
        verdict = Verdict.OTHER_MODEL
        if self._finished_us is not None:
            verdict = Verdict.FINISHED
        elif ModelShape(join.parameters, join.statistics) in (sharding.shape, ModelShape(0)):
            number = self.roster.join(join)
            verdict = Verdict.WELCOME if number else Verdict.FULL
        return WELCOME.pack(
            **self._answer(join, now_us) | {"worker": number or 0},
            kind=Kind.WELCOME,
            verdict=verdict,
            parameters=sharding.shape.parameters,
            statistics=sharding.shape.statistics,
            shard_values=sharding.values,
            scale=INITIAL_SCALE,
            report_every_ms=Timing.of(self._job, len(self.roster.members)).report_us // 1000,
        )
