"""What a worker has done in this life of the server, which it reports as running totals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from olaf_core.model import Moments
from olaf_core.wire import Kind
from olaf_core.wire.checksum import TRAILER_BYTES, with_checksum
from olaf_core.wire.layouts import REPORT
from olaf_core.wire.serial import wrap

_STATISTIC_BYTES = 16


@dataclass
class Totals:
    moments: Moments
    env_steps: int = 0
    episodes: int = 0
    reward: float = math.nan
    loss: float = math.nan
    reports: int = 0

    def add(self, env_steps: int, episodes: int, loss: float, moments: Moments | None) -> None:
        self.env_steps += env_steps
        self.episodes += episodes
        self.loss = loss
        if moments:
            self.moments += moments

    def report(self, max_bytes: int, mark: int, **fields: float) -> Iterator[bytes]:
        """One datagram, or several if the statistics need them."""
        moments = self.moments
        means = np.column_stack([moments.total, moments.squares]) / max(moments.count, 1)
        per_datagram = (max_bytes - REPORT.size - TRAILER_BYTES) // _STATISTIC_BYTES
        for first in range(0, max(len(means), 1), per_datagram):
            self.reports += 1
            head = REPORT.pack(
                kind=Kind.REPORT,
                seq=wrap(self.reports),
                env_steps=self.env_steps,
                episodes=wrap(self.episodes),
                reward=_as_float32(self.reward),
                loss=_as_float32(self.loss),
                samples=moments.count,
                first_statistic=first,
                **fields,
            )
            body = means[first : first + per_datagram].astype(">f8").tobytes()
            yield with_checksum(head + body, mark)


def _as_float32(value: float) -> float:
    """NaN stands for unknown, so what is too large must not become that."""
    return math.copysign(math.inf, value) if abs(value) > 1e38 else value
