"""A server's metrics and health, from its status. No series is per worker."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import median

from prometheus_client.core import Metric

from olaf.monitoring.families import JOB, Families
from olaf.monitoring.sampling import Clock, Motion, Sampled
from olaf_core.plan import JobPlan
from olaf_core.status import ServerStatus, freshness
from olaf_core.timing import Timing

_FATES = ("applied", "stale", "duplicate", "corrupt", "repeated")
_PATIENCE_S = 30


class ServerFigures:
    def __init__(
        self, job: JobPlan, read: Callable[[], ServerStatus], clock: Clock = time.monotonic
    ) -> None:
        self.status = Sampled(read, clock)
        self._of_job = Families({JOB: job.settings.label})
        self._patience_s = max(_PATIENCE_S, Timing.of(job).lapse_us / 1e6)
        self._sent = Motion(clock)

    def keeps_sending(self) -> bool:
        """Its packet loop makes heartbeats until the job is done, whether or not anyone hears."""
        status = self.status.get()
        if status is None or status.is_finished:
            return True
        return self._sent.still_s(status.counts.get("bytes_down")) < self._patience_s

    def collect(self) -> Iterator[Metric]:
        if status := self.status.get():
            yield from self._progress(status)
            yield from self._ages(status)
            yield from self._traffic(status.counts)
            yield from self._workers(status)

    def _progress(self, status: ServerStatus) -> Iterator[Metric]:
        gauge, counter = self._of_job.gauge, self._of_job.counter
        yield gauge("model_version", "The newest version.", status.version)
        yield gauge("reward", "The workers' recent mean reward.", status.reward)
        yield gauge("job_finished", "Whether the job is done.", status.is_finished)
        yield gauge(
            "checkpoint_failing", "Whether the last save failed.", bool(status.checkpoint_fault)
        )
        yield counter("env_steps", "Env steps that workers have reported.", status.env_steps)

    def _ages(self, status: ServerStatus) -> Iterator[Metric]:
        gauge = self._of_job.gauge
        aom_s = {str(each.number): each.aom.now_ms / 1000 for each in status.clusters}
        silence_s = {str(each.number): each.silence.now_ms / 1000 for each in status.clusters}
        fairness = freshness(list(status.clusters)).jain
        yield gauge("aom_seconds", "The Age of Model now.", aom_s, by="cluster")
        yield gauge("silence_seconds", "The time since the last arrival.", silence_s, by="cluster")
        yield gauge("aom_fairness", "Jain's index of the clusters' mean AoM.", fairness)

    def _traffic(self, counts: dict[str, int]) -> Iterator[Metric]:
        counter, counts = self._of_job.counter, defaultdict(int, counts)
        fates = {fate: counts[fate] for fate in _FATES}
        ways = {way: counts[f"bytes_{way}"] for way in ("up", "down")}
        yield counter("server_segments", "Segments, by what became of them.", fates, by="outcome")
        yield counter("link_bytes", "Bytes across the bottleneck.", ways, by="direction")
        yield counter("patch_bytes", "Bytes of patches sent by UDP.", counts["patch_bytes"])

    def _workers(self, status: ServerStatus) -> Iterator[Metric]:
        gauge = self._of_job.gauge
        lags = [max(status.version - w.version, 0) for w in status.workers if not w.has_left]
        spread = {"median": median(lags), "max": max(lags)} if lags else {}
        mismatches = sum(worker.hashes_mismatched for worker in status.workers)
        yield gauge("workers", "Workers that the server has heard lately.", len(lags))
        yield gauge("version_lag", "Versions that those are behind.", spread, by="statistic")
        yield gauge(
            "workers_shut_out", "Workers from which it takes nothing.", len(status.shut_out)
        )
        yield gauge("weight_mismatches", "Reports of weights unlike the server's.", mismatches)
