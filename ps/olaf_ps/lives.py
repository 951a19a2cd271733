"""What each life of each worker has reported, and the job's totals over all of them."""

import math
from collections import OrderedDict
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from olaf_core.checkpoint import Checkpoint
from olaf_core.model import Moments
from olaf_core.status import WorkerStatus
from olaf_core.wire.layouts import Message
from olaf_core.wire.serial import ahead, unwrap

_ENDED_KEPT = 256

Means = NDArray[np.float64]
"""A row for each statistic: its mean, and its mean square."""


@dataclass
class _Life:
    """Reports hold totals, so losing or repeating one changes nothing."""

    report: Message
    heard_us: int
    means: Means
    hashes: dict[bool, int] = field(default_factory=lambda: {True: 0, False: 0})
    has_left: bool = False

    def moments(self, sign: int = 1) -> Moments:
        samples = sign * self.report.samples
        return Moments(samples, *(samples * self.means.T))

    def status(self, newest_version: int) -> WorkerStatus:
        """It goes out as JSON, which has no NaN and no infinity."""
        report = self.report
        mended = {
            "reward": report.reward if math.isfinite(report.reward) else None,
            "least_probability": min(max(0.0, report.least_probability), 1.0),
            "version": unwrap(report.version, newest_version),
        }
        return WorkerStatus(
            **report._asdict() | mended,
            number=report.worker,
            hashes_matched=self.hashes[True],
            hashes_mismatched=self.hashes[False],
            has_left=self.has_left,
        )


class Lives:
    def __init__(self, start: Checkpoint, quiet_us: int) -> None:
        self._quiet_us = quiet_us
        self._latest: dict[int, _Life] = {}
        # By number and epoch. One may only have been frozen, and must not count twice.
        self._ended: OrderedDict[tuple[int, int], _Life] = OrderedDict()
        self._past_moments = start.moments
        self._moments: Moments | None = start.moments
        self.env_steps = start.env_steps
        self.episodes = 0

    def take(
        self, report: Message, means: Means | None, expected_hash: int | None, now_us: int
    ) -> None:
        """Without `means`, the worker's statistics stay as they were."""
        life = self._life_of(report, now_us)
        if life is None or ahead(report.seq, life.report.seq) <= 0:
            return
        self.env_steps += report.env_steps - life.report.env_steps
        self.episodes += ahead(report.episodes, life.report.episodes)
        if means is None:
            report = report._replace(samples=life.report.samples)
        elif len(rows := life.means[report.first_statistic :][: len(means)]) == len(means):
            rows[:] = means
        life.report, life.heard_us, life.has_left, self._moments = report, now_us, False, None
        if expected_hash is not None:
            life.hashes[report.weights_hash == expected_hash] += 1

    def leave(self, number: int) -> None:
        if life := self._latest.get(number):
            life.has_left = True

    def heard_us(self) -> dict[int, int]:
        return {n: life.heard_us for n, life in self._latest.items() if not life.has_left}

    def senders(self) -> set[int]:
        lives = self._latest.items()
        return {number for number, life in lives if life.report.updates_sent and not life.has_left}

    def moments(self) -> Moments:
        """Kept until the next report, since versions may come far more often than those."""
        if self._moments is None:
            samples = np.array([life.report.samples for life in self._latest.values()])
            means = np.array([life.means for life in self._latest.values()])
            latest = Moments(float(samples.sum()), *(means.T * samples).sum(axis=2))
            self._moments = self._past_moments + latest
        return self._moments

    def mean_of(self, figure: str, cluster: int | None = None) -> float | None:
        """The mean of a reported figure, over the workers that know it and have not left."""
        figures = [
            getattr(life.report, figure)
            for life in self._latest.values()
            if cluster in (None, life.report.cluster) and not life.has_left
        ]
        known = [value for value in figures if math.isfinite(value)]
        return fmean(known) if known else None

    def statuses(self, newest_version: int) -> tuple[WorkerStatus, ...]:
        return tuple(life.status(newest_version) for _, life in sorted(self._latest.items()))

    def _life_of(self, report: Message, now_us: int) -> _Life | None:
        """An earlier epoch has the number only once the later one has fallen silent."""
        if latest := self._latest.get(report.worker):
            lives_later = ahead(report.worker_epoch, latest.report.worker_epoch)
            if lives_later == 0:
                return latest
            if lives_later < 0 and now_us - latest.heard_us <= self._quiet_us:
                return None
            self._past_moments += latest.moments()
            self._ended[report.worker, latest.report.worker_epoch] = latest
        if life := self._ended.pop((report.worker, report.worker_epoch), None):
            self._past_moments += life.moments(-1)
        else:
            blank = report._replace(seq=report.seq - 1, env_steps=0, episodes=0, samples=0)
            life = _Life(blank, now_us, np.tile([0.0, 1.0], (len(self._past_moments.total), 1)))
        if len(self._ended) > _ENDED_KEPT:
            self._ended.popitem(last=False)
        self._latest[report.worker], self._moments = life, None
        return life
