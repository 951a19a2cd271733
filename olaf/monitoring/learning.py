"""The metrics of a worker or a generator, from what it records in `olaf_core.metrics`."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from threading import Lock
from typing import NamedTuple

from prometheus_client import Histogram, disable_created_metrics
from prometheus_client.core import Metric

from olaf.monitoring.families import JOB, Families
from olaf.monitoring.sampling import Clock

_WINDOW_S = 10
_AGES_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_LAGS = (0, 1, 2, 4, 8, 16, 64, 256)


class _Totals(NamedTuple):
    at_s: float
    samples: int
    busy_s: float


class Learning:
    def __init__(self, job: str, clock: Clock = time.monotonic) -> None:
        self._of_job = Families({JOB: job})
        self._clock = clock
        self._lock = Lock()
        self._totals: deque[_Totals] = deque()
        self._loss: float | None = None
        self._steps = self._trajectories = self._patch_bytes = 0
        self._version: int | None = None
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._histograms = (
            Histogram(
                "olaf_trajectory_age_seconds",
                "From a trajectory's last step until learning on it begins.",
                [JOB],
                registry=None,
                buckets=_AGES_S,
            ),
            Histogram(
                "olaf_trajectory_version_lag",
                "Versions between a trajectory's policy and the one that learns from it.",
                [JOB],
                registry=None,
                buckets=_LAGS,
            ),
        )

    def lesson(self, samples: int, loss: float | None, busy_s: float) -> None:
        now_s = self._clock()
        with self._lock:
            if not self._totals:  # Start-up is not idleness.
                self._totals.append(_Totals(now_s - busy_s, 0, 0))
            last = self._totals[-1]
            self._totals.append(_Totals(now_s, last.samples + samples, last.busy_s + busy_s))
            self._loss = loss
            self._forget(now_s)

    def batch(self, ages_s: Iterable[float], lags: Iterable[int]) -> None:
        for histogram, values in zip(self._histograms, (ages_s, lags), strict=True):
            of_job = histogram.labels(**self._of_job.labels)
            for value in values:
                of_job.observe(max(float(value), 0))

    def generated(self, steps: int, trajectories: int) -> None:
        self._steps += steps
        self._trajectories += trajectories

    def model(self, version: int, patch_bytes: int) -> None:
        self._version = version
        self._patch_bytes += patch_bytes

    def of_worker(self) -> Iterator[Metric]:
        gauge, counter, now_s = self._of_job.gauge, self._of_job.counter, self._clock()
        with self._lock:
            if not self._totals:
                return
            self._forget(now_s)
            first, last = self._totals[0], self._totals[-1]
        span_s = max(now_s - first.at_s, 1e-9)
        rate, share = (last.samples - first.samples) / span_s, (last.busy_s - first.busy_s) / span_s
        yield gauge("training_loss", "The loss of the latest update.", self._loss)
        yield gauge("samples_per_second", "Env steps learnt from, over the last 10 s.", rate)
        yield gauge("learner_busy_share", "The share of those seconds spent learning.", share)
        yield counter("samples", "Env steps learnt from.", last.samples)
        for histogram in self._histograms:
            yield from histogram.collect()

    def of_generator(self) -> Iterator[Metric]:
        gauge, counter = self._of_job.gauge, self._of_job.counter
        yield counter("generated_steps", "Env steps put in the buffer.", self._steps)
        yield counter("generated_trajectories", "Trajectories put there.", self._trajectories)
        yield counter("generator_patch_bytes", "Bytes of weights fetched.", self._patch_bytes)
        yield gauge("generator_version", "The version last fetched.", self._version)

    def _forget(self, now_s: float) -> None:
        """The last lesson always counts, so that a slow learner does not seem to stand still."""
        while len(self._totals) > 2 and self._totals[1].at_s < now_s - _WINDOW_S:
            self._totals.popleft()
