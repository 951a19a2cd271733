"""The parameter server's protocol, free of sockets and clocks: datagrams in, datagrams out."""

import math
from collections import Counter

import numpy as np

from olaf_core.checkpoint import Checkpoint
from olaf_core.datagrams import Datagrams
from olaf_core.plan import JobPlan
from olaf_core.status import ServerStatus
from olaf_core.teeth import Teeth
from olaf_core.timing import Timing
from olaf_core.wire import Flag, Kind
from olaf_core.wire.checksum import DAMAGED, UPWARD, mark_in, mark_of_run, with_checksum
from olaf_core.wire.lanes import reward_to_wire
from olaf_core.wire.layouts import FRAMING_BYTES, Message, parse
from olaf_ps.acks import Acks
from olaf_ps.ages import Ages
from olaf_ps.arrivals import Arrivals, Outcome
from olaf_ps.door import Door
from olaf_ps.downlink import Downlink
from olaf_ps.guard import Guard
from olaf_ps.hop import Hop
from olaf_ps.lives import Means
from olaf_ps.roster import Roster
from olaf_ps.rounds import Rounds
from olaf_ps.stuck import Stuck
from olaf_ps.trainer import Trainer

_IN_ROUND = Flag.IN_ROUND.value
_QUESTIONS = (Kind.JOIN, Kind.PROBE)
_MEAN_REWARD_US = 10


class ParameterServer:
    def __init__(self, job: JobPlan, start: Checkpoint, epoch: int) -> None:
        header, timing = {"job": job.number, "server_epoch": epoch}, Timing.of(job)
        self.epoch = epoch
        self.counts: Counter[str] = Counter()
        self.roster = Roster(job, start)
        self.trainer = Trainer(job, start, self.counts)
        self.checkpoint_fault: str | None = None
        self._job = job
        self._mark = mark_of_run(job.run_id)
        self._checksumming: set[int] = set()  # From these, a report without one is damage.
        self._downlink = Downlink(
            job.sharding, self.trainer.scales, job.down_bps, self.counts, **header
        )
        self._rounds = Rounds(job, self.roster, self.trainer.scales, header)
        self._door = Door(job, self.roster, header, is_restart=start.version > 0)
        self._guard = Guard(self.roster)
        self._hop = Hop(timing.quiet_us)
        self._stuck = Stuck(job, self.roster.named_us)
        self._acks = Acks(timing, self._hop, self._stuck, header)
        self._single = Datagrams(1)
        self._arrivals = Arrivals(job.sharding)
        self._ages = Ages(job)
        # An operator may add one. Any other number in a segment is damage that no check covers.
        self._clusters = set(range(1, len(job.settings.clusters) + 1))
        self._mean_rewards_due_us: dict[int, int] = {}
        self._version_gap_us = job.sharding.version_gap_us(job.settings.server.publish_every)
        self._version_due_us = 0
        self._finished_us: int | None = None

    def receive(self, datagram: bytes, now_us: int) -> bool:
        """True if it came from the switch as it is now, which is then where answers go."""
        return self.receive_all(self._single.hold(datagram), now_us) is not None

    def receive_all(self, datagrams: Datagrams, now_us: int) -> int | None:
        """Returns the index of the last that came from the switch as it is now, if any did."""
        lengths, index, last = datagrams.lengths, 0, None
        if lengths:
            self.counts["bytes_up"] += FRAMING_BYTES * len(lengths) + sum(lengths)
        while index < len(lengths):
            datagram = datagrams[index]
            message, body = parse(datagram) or (None, b"")
            if message is None or message.job != self._job.number or message.kind >= Kind.ACK:
                self.counts["unknown"] += 1
            elif message.kind in UPWARD and not self._is_of_this_run(message, datagram, now_us):
                self.counts["untrusted"] += 1
            elif not self._is_current(message, now_us):
                self.counts["outdated"] += 1
            elif message.kind == Kind.SEGMENT:
                last = index = index + self._take_segments(datagrams, index, now_us) - 1
            else:
                self._take_message(message, body, now_us)
                last = index
            index += 1
        return last

    def poll(self, now_us: int) -> list[bytes]:
        """The datagrams to send now: credits first, then as many patches as the link allows."""
        if self._finished_us is None:
            self.roster.tend(now_us)
        sent_version = self.trainer.history.newest.number - self._downlink.is_sending_version
        urgent = [*self._acks.due(sent_version, now_us), *self._door.answers]
        self._door.answers.clear()
        for datagram in urgent:
            self._downlink.charge(datagram, now_us)
        if self._has_news and self._downlink.is_idle and now_us >= self._publish_at_us:
            base = self.trainer.history.newest
            self._downlink.publish(base, self.trainer.next_version(self.roster.moments()))
            self._version_due_us = now_us + self._version_gap_us
            self._rounds.publish(self.trainer.history.newest.number, now_us)
        for call in self._rounds.calls(now_us):
            self._downlink.charge(call, now_us)
            urgent.append(with_checksum(call, self._mark))
        return [*urgent, *self._downlink.due(now_us)]

    @property
    def wake_at_us(self) -> int:
        """When `poll` next has something to do, if nothing arrives before."""
        patch_us = self._publish_at_us if self._has_news else math.inf
        if not self._downlink.is_idle:
            patch_us = self._downlink.free_at_us
        return math.ceil(min(self._acks.wake_at_us, patch_us, self._rounds.wake_at_us))

    def finish(self, now_us: int) -> None:
        """Tells every worker. Heartbeats stop, so one that misses it joins, and hears it then."""
        if self._finished_us is None:
            self._finished_us, self._acks.has_heartbeat = now_us, False
            self._door.close(now_us)

    def checkpoint(self) -> Checkpoint:
        return self.trainer.checkpoint(self.roster.moments(), self.roster.lives.env_steps)

    def status(self, now_us: int) -> ServerStatus:
        now_us = now_us if self._finished_us is None else self._finished_us
        lives, version = self.roster.lives, self.trainer.history.newest.number
        return ServerStatus(
            version=version,
            env_steps=lives.env_steps,
            episodes=lives.episodes,
            reward=lives.mean_of("reward"),
            loss=lives.mean_of("loss"),
            counts=dict(sorted(self.counts.items())),
            clusters=self._ages.statuses(now_us),
            workers=lives.statuses(version),
            is_finished=self._finished_us is not None,
            shut_out=self.roster.offenders(),
            checkpoint_fault=self.checkpoint_fault,
            run_id=self._job.run_id,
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

    def _is_of_this_run(self, message: Message, datagram: bytes, now_us: int) -> bool:
        """And undamaged."""
        mark = mark_in(datagram)
        if mark is None:
            if message.kind == Kind.JOIN:
                self._checksumming.clear()  # It may be given the number of any of them.
            return message.kind != Kind.REPORT or message.worker not in self._checksumming
        if mark == self._mark:
            self._checksumming.add(message.worker)
        elif mark != DAMAGED and message.kind == Kind.JOIN and message.epoch == self._hop.epoch:
            self._door.turn_away(message, mark, now_us)
        return mark == self._mark

    def _is_current(self, message: Message, now_us: int) -> bool:
        """Whether it is for this life of the server, and from this life of the switch."""
        is_open = message.server_epoch == self.epoch and self._finished_us is None
        return (is_open or message.kind in _QUESTIONS) and self._hop.follow(message, now_us)

    def _take_segments(self, datagrams: Datagrams, first: int, now_us: int) -> int:
        """Takes the run that begins at `first`, and returns its length."""
        arrivals = self._arrivals
        length = arrivals.screen(datagrams, first)
        self._judge(arrivals, now_us)
        self.trainer.apply(arrivals.run, self.roster.lives.env_steps)
        self._ages.take(arrivals.run, now_us)
        arrivals.count_into(self.counts)
        return length

    def _judge(self, arrivals: Arrivals, now_us: int) -> None:
        """Refuses the intact segments that must not be applied. Only this loop is not compiled."""
        is_new, is_copy, owed_acks = self._hop.window.accept, self._hop.is_copy, self._acks.owed
        has_rounds, named_us = self._rounds.are_kept, self.roster.named_us
        usual_size, barred = self._guard.updates.peak, self.roster.barred_numbers
        for index, fields in arrivals.intact():
            cluster, worker, seq, shard, _, flags, scale, bias, _, check, made_us, _, _ = fields
            if not is_new(seq):
                arrivals.refuse(index, Outcome.DUPLICATE)
                continue
            if cluster not in owed_acks:
                if cluster not in self._clusters:
                    arrivals.refuse(index, Outcome.CORRUPT)
                    continue
                owed_acks[cluster] = None
                self._ages.begin(cluster, now_us)
            named_us[worker] = now_us
            if (has_rounds or flags & _IN_ROUND) and not self._rounds.take(arrivals[index], now_us):
                arrivals.refuse(index, Outcome.REPEATED)
            elif is_copy(worker, shard, made_us, check):
                arrivals.refuse(index, Outcome.DUPLICATE)
            elif worker in barred or (
                bias * 2.0**scale > usual_size
                and not self._guard.passes_update(arrivals[index], now_us)
            ):
                arrivals.refuse(index, Outcome.ABSURD)
        for segment in arrivals.misshapen():
            self._guard.blame_for_shape(segment, now_us)

    def _take_message(self, message: Message, body: bytes, now_us: int) -> None:
        if message.kind == Kind.JOIN:
            self._clusters.add(message.cluster)
            self._door.join(message, now_us)
            if message.server_epoch == self.epoch:
                self._stuck.take_rejoin(message, self.roster.members.values(), now_us)
        elif message.kind == Kind.PROBE:
            self._door.echo(message, now_us)
        elif message.kind == Kind.REPORT:
            self._take_report(message, body, now_us)
        elif message.kind == Kind.REPAIR:
            self._take_repair(message, body, now_us)
        elif message.cluster in self._clusters:
            self._rounds.ask(message.cluster, self.trainer.history.newest.number, now_us)

    def _take_report(self, report: Message, body: bytes, now_us: int) -> None:
        roster = self.roster
        roster.hear(report.worker, now_us)
        if not self._guard.passes_counts(report, now_us):
            self.counts["absurd_reports"] += 1
            return
        report, means = self._without_absurd_figures(report, body, now_us)
        if report.worker in roster.barred_numbers:
            return
        version = self.trainer.history.find(report.version)
        roster.lives.take(report, means, version.hash if version else None, now_us)
        self._stuck.take_report(report, len(roster.members), now_us)
        if now_us >= self._mean_rewards_due_us.get(report.cluster, 0):
            # A mean reads every worker's report, so with many workers it is taken less often.
            pairs = len(roster.members) * len(self._acks.mean_rewards)
            self._mean_rewards_due_us[report.cluster] = now_us + _MEAN_REWARD_US * pairs
            mean_reward = roster.lives.mean_of("reward", report.cluster)
            self._acks.mean_rewards[report.cluster] = reward_to_wire(mean_reward or 0.0)
        if report.updates_sent:
            self._ages.begin(report.cluster, now_us)  # So that a starved cluster is seen to age.

    def _without_absurd_figures(
        self, report: Message, body: bytes, now_us: int
    ) -> tuple[Message, Means | None]:
        """The rest of the report still counts, since an honest worker's env may have spiked."""
        means = np.frombuffer(body, ">f8", len(body) // 16 * 2).reshape(-1, 2)
        has_means = self._guard.passes_statistics(report, means, now_us)
        has_reward = self._guard.passes_reward(report, now_us)
        if not (has_means and has_reward):
            self.counts["absurd_reports"] += 1
        report = report if has_reward else report._replace(reward=math.nan)
        return report, means if has_means else None

    def _take_repair(self, repair: Message, body: bytes, now_us: int) -> None:
        if version := self.trainer.history.find(repair.version):
            shards = np.frombuffer(body, ">u2", len(body) // 2).tolist()
            self._downlink.repair(version, shards, now_us)
