"""Looks at a role from outside, as its peers do, so that its hot path records nothing."""

import math
import time
from collections.abc import Callable
from threading import Lock, Thread
from typing import Generic, TypeVar

from olaf_core.errors import InputError, RunError

Reading = TypeVar("Reading")
Clock = Callable[[], float]
_FRESH_S = 0.5
_WAIT_S = 1.0  # A peer that hangs must not make the whole scrape time out.


class Sampled(Generic[Reading]):
    """However many ask, the role is read twice a second at most, and nobody waits long for it."""

    def __init__(self, read: Callable[[], Reading], clock: Clock = time.monotonic) -> None:
        self._read = read
        self._clock = clock
        self._lock = Lock()
        self._reader: Thread | None = None
        self._asked_s = self._read_s = -math.inf
        self._reading: Reading | None = None
        self._has_answered = False

    def get(self) -> Reading | None:
        """None if it does not answer. While a read is slow, the one before it stands."""
        with self._lock:
            if self._reader is None or self._is_due(self._reader):
                self._reader, self._asked_s = (
                    Thread(target=self._refresh, daemon=True),
                    self._clock(),
                )
                self._reader.start()
            reader, wait_s = self._reader, self._asked_s + _WAIT_S - self._clock()
        reader.join(wait_s)
        return self._reading

    def answers(self) -> bool:
        return self.get() is not None

    def still_answers(self) -> bool:
        """One that has never answered is starting, not stuck."""
        return self.answers() or not self._has_answered

    def _is_due(self, reader: Thread) -> bool:
        return not reader.is_alive() and self._clock() - self._read_s > _FRESH_S

    def _refresh(self) -> None:
        try:
            self._reading, self._has_answered = self._read(), True
        except (ConnectionError, InputError, RunError):  # Such as a password refused.
            self._reading = None
        self._read_s = self._clock()


class Motion:
    """Tells how long a figure has been seen to stand still."""

    def __init__(self, clock: Clock = time.monotonic) -> None:
        self._clock = clock
        self._last: tuple[object, float] | None = None

    def still_s(self, figure: object) -> float:
        if self._last is None or self._last[0] != figure:
            self._last = figure, self._clock()
        return self._clock() - self._last[1]
