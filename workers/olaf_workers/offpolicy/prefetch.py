"""Takes a worker's next batch from the buffer while it learns from the last."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from threading import Event
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from olaf_core.clock import now_us
from olaf_core.experiment import Job
from olaf_core.wire.serial import ahead
from olaf_workers.experience import Buffer, Delivery
from olaf_workers.learning.task.layout import Layout
from olaf_workers.offpolicy.vetting import vet
from olaf_workers.trajectories import Trajectories

_LAST_WORD_S = 1.0
_RENEWALS_PER_LEASE = 4


class Fetched(NamedTuple):
    trajectories: Trajectories
    delivery: Delivery

    def ages_s(self) -> NDArray[np.float64]:
        """The time since each trajectory's last step."""
        return np.maximum((now_us() - self.trajectories.ended_us) / 1e6, 0)

    def lags(self, version: int) -> Iterator[int]:
        """How far each is behind. A restarted server may have gone back to before its version."""
        for bundle in self.delivery.bundles:
            yield from [max(ahead(version, bundle.version), 0)] * bundle.trajectories


class Prefetcher:
    """Use as a context manager, which closes the buffer. It is never more than a batch ahead.

    A batch is all that waits, up to `batch_steps`. So it is small and fresh while workers keep up,
    and grows with the backlog, which makes each step cheaper to learn from, when they do not.
    """

    def __init__(
        self, job: Job, layout: Layout, buffer: Buffer, source: Callable[[], tuple[int, int]]
    ) -> None:
        """`source` gives the server's epoch and the version that the worker has."""
        self._settings = job.generation
        self._least_steps = job.generation.min_batch_steps or job.ppo.envs * job.ppo.steps
        self._renew_every_s = job.buffer.redeliver_after / 1000 / _RENEWALS_PER_LEASE
        self._longest_hold_s = job.buffer.max_age / 1000
        self._vet = partial(vet, job=job, layout=layout)
        self._buffer = buffer
        self._source = source
        self._threads = ThreadPoolExecutor(3, "olaf-prefetch")
        self._held: dict[int, tuple[float, Delivery]] = {}
        self._closing = Event()
        self._coming: Future[Fetched | None] | None = None
        self._acknowledging: Future[None] | None = None

    def __enter__(self) -> Self:
        self._threads.submit(self._keep_renewing)
        return self

    def __exit__(self, *_: object) -> None:
        """The buffer gives a batch that was fetched in vain to another worker."""
        self._closing.set()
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
        del self._held[id(fetched.delivery)]

    def _keep_renewing(self) -> None:
        """Otherwise a slow update would look like a dead worker, and be made twice.

        Past `max_age` nobody else would learn from it, and it only takes up the buffer's room.
        """
        while not self._closing.wait(self._renew_every_s):
            for taken_s, delivery in self._held.copy().values():
                if time.monotonic() < taken_s + self._longest_hold_s:
                    self._buffer.renew(delivery)

    def _fetch(self) -> Fetched | None:
        server_epoch, version = self._source()
        delivery = self._buffer.take(
            self._settings.batch_steps,
            least_steps=self._least_steps,
            version=version,
            server_epoch=server_epoch,
            timeout_s=self._settings.batch_patience / 1000,
            vet=self._vet,
        )
        if not delivery.bundles:
            return None
        self._held[id(delivery)] = time.monotonic(), delivery
        parts = [Trajectories.of(bundle) for bundle in delivery.bundles]
        return Fetched(Trajectories.joined(parts), delivery)
