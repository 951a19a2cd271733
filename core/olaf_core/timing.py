"""The periods that the roles must agree on. They stretch with a slow link, so as not to fill it."""

from dataclasses import dataclass
from typing import Self

from olaf_core.plan import JobPlan
from olaf_core.wire.lanes import WORD_BYTES, WORD_LANES
from olaf_core.wire.layouts import ACK, FRAMING_BYTES, REPORT, WELCOME

BURST_US = 2000
"""Timers round up to a millisecond and fire late, so pacing lets this much go at once."""

ACK_SHARE = 0.4
"""Of the link down. Credits are cumulative, so past that they wait and add up."""

_CONTROL_SHARE = 0.03  # Of the link, for each of heartbeats, reports and questions.


@dataclass(frozen=True)
class Timing:
    padding_words: int
    """With these, an ACK can grow into a full segment in one step."""
    ack_us: float
    """What one ACK takes of the link down."""
    heartbeat_us: float
    report_us: int
    ask_us: int
    """Between one worker's joins or probes."""
    first_ask_us: int
    """The same before its first answer, while the switch may still be starting."""

    @classmethod
    def of(cls, job: JobPlan, joined: int = 0) -> Self:
        workers = max(job.workers, joined, 1)
        padding_words = (job.sharding.values // WORD_LANES - 1) * job.pads_credits
        ack_us = _link_us(ACK.size + padding_words * WORD_BYTES, job.down_bps)
        report_us = _link_us(REPORT.size + 16 * job.sharding.shape.statistics, job.up_bps)
        ask_us = _link_us(WELCOME.size, min(job.up_bps, job.down_bps))
        return cls(
            padding_words,
            ack_us,
            heartbeat_us=max(ack_us / _CONTROL_SHARE, min(job.period_us / 2, 20_000), 5000),
            report_us=max(round(workers * report_us / _CONTROL_SHARE), 100_000),
            ask_us=max(round(workers * ask_us / _CONTROL_SHARE), 100_000),
            first_ask_us=max(round(workers * ask_us / _CONTROL_SHARE), 20_000),
        )

    @property
    def hush_us(self) -> int:
        """A worker that hears no heartbeat for so long joins again."""
        return max(round(5 * self.heartbeat_us), 100_000)

    @property
    def quiet_us(self) -> int:
        """Longer than any answer takes."""
        return max(self.hush_us, 1_000_000)

    @property
    def dead_after_us(self) -> int:
        """In `sync`, a switch that hears nothing of a worker for so long goes on without it."""
        return max(5 * self.report_us, 1_000_000)

    @property
    def silence_us(self) -> int:
        """A switch that hears none for so long drops the job's segments."""
        return 3 * self.quiet_us

    @property
    def lapse_us(self) -> int:
        """A worker that hears none for so long stops learning until it does."""
        return 10 * self.quiet_us

    @property
    def forget_us(self) -> int:
        """A server that hears nothing of a worker for so long takes it to have left."""
        return max(self.lapse_us, 10 * self.report_us)


def _link_us(message_bytes: int, rate_bps: float) -> float:
    return 8e6 * (FRAMING_BYTES + message_bytes) / rate_bps
