"""Answers joins and probes."""

from olaf_core.model import ModelShape
from olaf_core.plan import JobPlan
from olaf_core.timing import Timing
from olaf_core.wire import Kind, Verdict
from olaf_core.wire.checksum import mark_of_run, with_checksum
from olaf_core.wire.layouts import PROBE, WELCOME, Message
from olaf_ps.roster import Roster
from olaf_ps.scales import INITIAL_SCALE

_ORIGIN = ("switch_id", "port", "mac", "ip", "udp_port", "cluster", "worker", "asked_us")


class Door:
    def __init__(
        self, job: JobPlan, roster: Roster, header: dict[str, int], *, is_restart: bool
    ) -> None:
        self._job = job
        self._roster = roster
        self._header = header
        self._mark = mark_of_run(job.run_id)
        self._numbering_from_us: int | None = None if is_restart else 0
        self._is_closed = False
        self.answers: list[bytes] = []

    def join(self, join: Message, now_us: int) -> None:
        roster, shape = self._roster, self._job.sharding.shape
        if self._is_closed:
            self._welcome(join, Verdict.FINISHED, now_us)
        elif roster.bars(join):
            self._welcome(join, Verdict.SHUT_OUT, now_us)
        elif ModelShape(join.parameters, join.statistics) not in (shape, ModelShape(0)):
            roster.refuse_model(join)
            self._welcome(join, Verdict.OTHER_MODEL, now_us)
        elif self._may_welcome(join, now_us):
            number = roster.join(join, now_us)
            self._welcome(join, Verdict.WELCOME if number else Verdict.FULL, now_us, number or 0)

    def turn_away(self, join: Message, mark: int, now_us: int) -> None:
        """A worker of another run, which believes only what has that run's mark."""
        self.answers.append(with_checksum(self._packed(join, Verdict.OTHER_RUN, now_us, 0), mark))

    def echo(self, probe: Message, now_us: int) -> None:
        echo = PROBE.pack(kind=Kind.ECHO, **self._answer(probe, now_us))
        self.answers.append(with_checksum(echo, self._mark))

    def close(self, now_us: int) -> None:
        self._is_closed = True
        for join in self._roster.joins.values():
            self.join(join, now_us)

    def _may_welcome(self, join: Message, now_us: int) -> bool:
        """After a restart, newcomers wait until earlier workers have taken their numbers back."""
        if self._numbering_from_us is None:
            timing = Timing.of(self._job)
            self._numbering_from_us = now_us + timing.quiet_us + 5 * timing.ask_us
        return bool(join.worker) or now_us >= self._numbering_from_us

    def _welcome(self, join: Message, verdict: Verdict, now_us: int, number: int = 0) -> None:
        self.answers.append(with_checksum(self._packed(join, verdict, now_us, number), self._mark))

    def _packed(self, join: Message, verdict: Verdict, now_us: int, number: int) -> bytes:
        sharding = self._job.sharding
        return WELCOME.pack(
            **self._answer(join, now_us) | {"worker": number},
            kind=Kind.WELCOME,
            verdict=verdict,
            parameters=sharding.shape.parameters,
            statistics=sharding.shape.statistics,
            shard_values=sharding.values,
            scale=INITIAL_SCALE,
            report_every_ms=self._roster.timing.report_us // 1000,
        )

    def _answer(self, question: Message, now_us: int) -> dict[str, float | bytes]:
        origin = {name: getattr(question, name) for name in _ORIGIN}
        return {**self._header, **origin, "answered_us": now_us}
