"""What workers and generators record about themselves.

Recording does nothing until a process serves `/metrics`, so that no other pays for the import of
prometheus-client, and a process forked from this one inherits no counts.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol


class Recorder(Protocol):
    def lesson(self, samples: int, loss: float | None, busy_s: float) -> None: ...

    def batch(self, ages_s: Iterable[float], lags: Iterable[int]) -> None: ...

    def generated(self, steps: int, trajectories: int) -> None: ...

    def model(self, version: int, patch_bytes: int) -> None: ...


_recorders: list[Recorder] = []


@contextmanager
def recording(recorder: Recorder) -> Iterator[None]:
    _recorders.append(recorder)
    try:
        yield
    finally:
        _recorders.remove(recorder)


def record_lesson(samples: int, loss: float | None, busy_s: float) -> None:
    """A worker has learnt from so many env steps. `busy_s` leaves out its wait for them."""
    for recorder in _recorders:
        recorder.lesson(samples, loss, busy_s)


def record_batch(ages_s: Iterable[float], lags: Iterable[int]) -> None:
    """Learning begins on trajectories of these ages, which are so many versions behind."""
    for recorder in _recorders:
        recorder.batch(ages_s, lags)


def record_generated(steps: int, trajectories: int) -> None:
    """A generator has handed these to the buffer."""
    for recorder in _recorders:
        recorder.generated(steps, trajectories)


def record_model(version: int, patch_bytes: int) -> None:
    """A generator has fetched this version, in so many bytes."""
    for recorder in _recorders:
        recorder.model(version, patch_bytes)
