"""What the two back ends of the buffer have in common."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from pydantic import TypeAdapter

from olaf_core.errors import RunError
from olaf_core.plan import JobPlan
from olaf_workers.experience.bundle import Bundle

MAX_DELIVERY_BUNDLES = 4096
RECENT_WEIGHT = 0.1
"""Of each delivered bundle, in the moving mean of their ages."""


class BufferUnreachableError(RunError, ConnectionError):
    pass


@dataclass(frozen=True)
class Backlog:
    """Counts are of trajectories. `received` is `trajectories`, `held` and the five outcomes."""

    trajectories: int = 0
    """Waiting for a worker."""
    steps: int = 0
    """Of those that wait."""
    bytes: int = 0
    """Of those that wait or are held."""
    held: int = 0
    """Taken, and not yet acknowledged."""
    oldest_age_ms: float = 0.0
    """How long the first in line has waited."""
    recent_age_ms: float = 0.0
    """How long those taken lately had waited."""
    has_room: bool = True
    """If not, generators pause."""
    received: int = 0
    acknowledged: int = 0
    expired: int = 0
    """Evicted by `max_age`."""
    lagged: int = 0
    """Evicted by `max_lag`, or since the server has restarted."""
    overflowed: int = 0
    """Evicted by `capacity` or `max_megabytes`."""
    abandoned: int = 0
    """Evicted by `max_deliveries`."""
    redelivered: int = 0
    """Not an outcome: each of these has one of the five as well."""


BACKLOG = TypeAdapter(Backlog)


class Limits(NamedTuple):
    trajectories: int
    bytes: int
    ahead_steps: int
    age_us: int
    lag: int
    lease_us: int
    deliveries: int

    @classmethod
    def of(cls, job: JobPlan) -> Self:
        settings = job.settings.buffer
        round_steps = max(job.workers, 1) * job.settings.generation.batch_steps
        return cls(
            trajectories=settings.capacity,
            bytes=round(settings.max_megabytes * 1e6),
            ahead_steps=max(round(settings.ahead * round_steps), 1),
            age_us=round(settings.max_age * 1000),
            lag=settings.max_lag,
            lease_us=round(settings.redeliver_after * 1000),
            deliveries=settings.max_deliveries,
        )


class Demand(NamedTuple):
    """A worker's request, with the newest model that it knows."""

    steps: int
    least_steps: int
    version: int
    server_epoch: int


class Parcel(NamedTuple):
    receipt: bytes
    data: bytes


class Backend(Protocol):
    """Each call is one attempt, and may raise BufferUnreachableError."""

    def store(self, bundle: Bundle, data: bytes) -> bool:
        """Whether there is room for more."""

    def wait_for_room(self, timeout_s: float) -> bool: ...

    def take(self, demand: Demand, timeout_s: float) -> list[Parcel]: ...

    def renew(self, receipts: list[bytes]) -> None: ...

    def acknowledge(self, receipts: list[bytes]) -> None: ...

    def backlog(self) -> Backlog: ...

    def clock_us(self) -> int: ...

    def close(self) -> None: ...
