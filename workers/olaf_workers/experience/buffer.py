"""A generator's or a worker's handle on its job's buffer, whichever back end holds it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from threading import Event, Lock
from typing import Self

from olaf_core.clock import now_us
from olaf_core.errors import InputError
from olaf_core.plan import JobPlan
from olaf_core.wire.serial import wrap
from olaf_workers.experience.backend import (
    Backend,
    Backlog,
    BufferUnreachableError,
    Demand,
    Limits,
    Parcel,
)
from olaf_workers.experience.bundle import Bundle, BundleError
from olaf_workers.experience.remote import RemoteBackend
from olaf_workers.server_clock import ServerClock

log = logging.getLogger(__name__)

_POLL_S = 0.25
_CLOCK_PERIOD_US = 2_000_000


@dataclass(frozen=True)
class Delivery:
    bundles: list[Bundle] = field(default_factory=list)
    receipts: list[bytes] = field(default_factory=list)


class Buffer:
    """Threads may share it. Only `backlog` raises when the buffer is down: the rest ride it out."""

    def __init__(self, backend: Backend, limits: Limits) -> None:
        self._backend = backend
        self._limits = limits
        self._is_down = False
        self._closed = Event()
        self._clock = ServerClock()
        self._clock_due_us = 0
        self._clock_lock = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Also ends a `put` or a `take` that waits in another thread."""
        self._closed.set()
        self._backend.close()

    def is_up(self) -> bool:
        """As far as the latest call could tell."""
        return not self._is_down

    def put(self, bundle: Bundle, stop: Event) -> bool:
        """Stores the bundle at once, then waits until more are wanted, or until `stop`.

        So a generator pauses before it plays, and not with a bundle that grows old in its hands.
        False if the buffer was down: the bundle is dropped, and the wait is for the buffer.
        """
        is_stored = has_room = False
        with self._riding_out():
            data = replace(bundle, ended_us=bundle.ended_us + self._offset_us()).encode()
            self._check_fit(bundle, data)
            has_room = self._backend.store(bundle, data)
            is_stored = True
        while not (has_room or self._closed.is_set() or stop.wait(_POLL_S if self._is_down else 0)):
            with self._riding_out():
                has_room = self._backend.wait_for_room(_POLL_S)
        return is_stored

    def take(
        self,
        steps: int,
        *,
        version: int,
        server_epoch: int,
        timeout_s: float,
        least_steps: int | None = None,
        vet: Callable[[Bundle], None] = lambda _: None,
    ) -> Delivery:
        """Whole bundles, oldest first, until they have `steps`. Those that lag `version` are gone.

        It returns once `least_steps` wait (by default `steps`) or generators have paused, and
        after `timeout_s` with whatever there is, which may be nothing. A bundle for which `vet`
        raises BundleError is left out.
        """
        least_steps = steps if least_steps is None else min(least_steps, steps)
        demand = Demand(steps, least_steps, wrap(version), wrap(server_epoch))
        with self._riding_out():
            offset_us = self._offset_us()
            return _opened(self._backend.take(demand, timeout_s), offset_us, vet)
        self._closed.wait(min(timeout_s, _POLL_S))
        return Delivery()

    def renew(self, delivery: Delivery) -> None:
        """Keeps its bundles from other workers for a further `redeliver_after`."""
        with self._riding_out():
            self._backend.renew(delivery.receipts)

    def acknowledge(self, delivery: Delivery) -> None:
        if delivery.receipts:
            with self._riding_out():
                self._backend.acknowledge(delivery.receipts)

    def backlog(self) -> Backlog:
        return self._backend.backlog()

    def _offset_us(self) -> int:
        """From this host's clock to the buffer's, which stored bundles are stamped by."""
        with self._clock_lock:
            if self._is_down or now_us() >= self._clock_due_us:
                self._clock.observe(now_us(), self._backend.clock_us(), now_us())
                self._clock_due_us = now_us() + _CLOCK_PERIOD_US
            return self._clock.offset_us

    def _check_fit(self, bundle: Bundle, data: bytes) -> None:
        if bundle.trajectories > self._limits.trajectories or len(data) > self._limits.bytes:
            raise BundleError(
                f"one bundle, of {bundle.trajectories} trajectories and {len(data) / 1e6:.3g} MB, "
                "is more than the buffer holds; raise buffer.capacity or buffer.max_megabytes"
            )

    @contextmanager
    def _riding_out(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._closed.is_set():  # Clients fail in many ways when closed in mid-call.
                return
            if not isinstance(error, BufferUnreachableError):
                raise
            if not self._is_down:
                log.warning("%s; waiting for it", error)
            self._is_down = True
        else:
            if self._is_down:
                log.info("the buffer answers")
            self._is_down = False


def _opened(parcels: list[Parcel], offset_us: int, vet: Callable[[Bundle], None]) -> Delivery:
    """A damaged bundle gets no receipt, so it ends as `abandoned`."""
    delivery = Delivery()
    for receipt, data in parcels:
        try:
            vet(bundle := Bundle.decode(data))
            delivery.bundles.append(replace(bundle, ended_us=bundle.ended_us - offset_us))
            delivery.receipts.append(receipt)
        except BundleError as error:
            log.warning("skipped a bundle: %s", error)
    return delivery


def buffer_address(job: JobPlan) -> str:
    if job.site.buffer is None:
        raise InputError(
            f"the plan has no buffer for '{job.settings.label}'; give the job generators, and "
            "either a buffer.url or a `buffer` in its server's site"
        )
    return job.site.buffer


def run_name(job: JobPlan) -> str:
    """What keeps the processes of another run or job out."""
    return f"{job.run_id}:{job.number}"


def open_buffer(job: JobPlan) -> Buffer:
    """Connects when first used."""
    limits = Limits.of(job)
    url = job.settings.buffer.url
    if url is None:
        return Buffer(RemoteBackend(buffer_address(job), run_name(job)), limits)
    _check_client()
    from olaf_workers.experience.streams import StreamsBackend

    return Buffer(StreamsBackend(url, run_name(job), limits), limits)


def why_no_answer(url: str) -> str | None:
    """None if Redis answers there. Raises if it answers, but will not be a buffer."""
    _check_client()
    from olaf_workers.experience import streams

    return streams.why_no_answer(url)


def _check_client() -> None:
    if not find_spec("redis"):
        raise InputError("buffer.url needs the Redis client; pip install 'olaf-rl[redis]'")
