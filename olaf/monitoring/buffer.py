"""An experience buffer's metrics, whether it is ours or Redis."""

from collections.abc import Iterator

from prometheus_client.core import Metric

from olaf.monitoring.families import JOB, Families
from olaf_workers.experience import Backlog

_FATES = ("acknowledged", "expired", "lagged", "overflowed", "abandoned")


def buffer_families(job: str, backlog: Backlog | None) -> Iterator[Metric]:
    of_job = Families({JOB: job})
    gauge, counter = of_job.gauge, of_job.counter
    yield gauge("buffer_up", "Whether the buffer answers.", backlog is not None)
    if backlog is None:
        return
    fates = {fate: getattr(backlog, fate) for fate in _FATES}
    yield gauge("buffer_backlog_trajectories", "Those that wait.", backlog.trajectories)
    yield gauge("buffer_backlog_steps", "Their env steps.", backlog.steps)
    yield gauge("buffer_bytes", "What the buffer holds.", backlog.bytes)
    yield gauge("buffer_oldest_age_seconds", "The longest wait.", backlog.oldest_age_ms / 1000)
    yield gauge("buffer_full", "Whether generators pause.", not backlog.has_room)
    yield counter("buffer_trajectories", "Those that have left, by cause.", fates, by="outcome")
    yield counter("buffer_redelivered", "Those given to a further worker.", backlog.redelivered)
