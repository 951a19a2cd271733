"""Takes a worker's next batch from the buffer while it learns from the last."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from olaf_core.clock import now_us
from olaf_core.experiment import Job
from olaf_core.wire.serial import ahead
from olaf_workers.experience import Buffer, Delivery
from olaf_workers.trajectories import Trajectories

_LAST_WORD_S = 1.0


class Fetched(NamedTuple):
    trajectories: Trajectories
    delivery: Delivery

    def ages_s(self) -> NDArray[np.float64]:
        """The time since each trajectory's last step."""
        return np.maximum((now_us() - self.trajectories.ended_us) / 1e6, 0)

    def lags(self, version: int) -> Iterator[int]:
        """How far each is behind. A restarted server may have gone back to before its version."""
        for batch in self.delivery.batches:
            yield from [max(ahead(version, batch.version), 0)] * batch.trajectories


class Prefetcher:
    """Use as a context manager, which closes the buffer. It is never more than a batch ahead.

    A batch is all that waits, up to `batch_steps`. So it is small and fresh while workers keep up,
    and grows with the backlog, which makes each step cheaper to learn from, when they do not.
    """

    def __init__(self, job: Job, buffer: Buffer, source: Callable[[], tuple[int, int]]) -> None:
        """`source` gives the server's epoch and the version that the worker has."""
        self._settings = job.generation
        self._least_steps = job.generation.min_batch_steps or job.ppo.envs * job.ppo.steps
        self._buffer = buffer
        self._source = source
        self._threads = ThreadPoolExecutor(2, "olaf-prefetch")
        self._coming: Future[Fetched | None] | None = None
        self._acknowledging: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """The buffer gives a batch that was fetched in vain to another worker."""
        if self._acknowledging:
            wait([self._acknowledging], _LAST_WORD_S)
        self._buffer.close()
        self._threads.shutdown()

    def next(self, timeout_s: float) -> Fetched | None:
        self._coming = self._coming or self._threads.submit(self._fetch)
        try:
            fetched = self._coming.result(timeout_s)
        except TimeoutError:
            return None
        self._coming = self._threads.submit(self._fetch)
        return fetched

    def acknowledge(self, fetched: Fetched) -> None:
        self._acknowledging = self._threads.submit(self._buffer.acknowledge, fetched.delivery)

    def _fetch(self) -> Fetched | None:
        server_epoch, version = self._source()
        delivery = self._buffer.take(
            self._settings.batch_steps,
            least_steps=self._least_steps,
            version=version,
            server_epoch=server_epoch,
            timeout_s=self._settings.batch_patience / 1000,
        )
        parts = [Trajectories.of(batch) for batch in delivery.batches]
        return Fetched(Trajectories.joined(parts), delivery) if parts else None
