"""Ends a process whose env or model hangs, with its traceback, even if stuck in native code."""

import faulthandler
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Self

from olaf_core import health
from olaf_core.experiment import Job


class Watchdog:
    """Use as a context manager.

    Setting faulthandler's alarm starts a thread, which is too dear for every update. So it is put
    off at intervals, unless one task has lasted since the last. A hang that holds the GIL stops
    that too.
    """

    def __init__(self, job: Job) -> None:
        self._timeout_s = job.hang_timeout / 1000
        self._period_s = min(self._timeout_s / 10, 1)
        self._task: object | None = None
        self._closing = Event()
        self._thread = Thread(target=self._watch, name="olaf-watchdog", daemon=True)

    def __enter__(self) -> Self:
        self._put_off()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        faulthandler.cancel_dump_traceback_later()

    @contextmanager
    def guard(self) -> Iterator[None]:
        """This block must end within `hang_timeout`. A wait for a peer belongs outside it."""
        self._task = object()
        try:
            with health.working("the env or the learner", self._timeout_s / 2):
                yield
        finally:
            self._task = None

    def _watch(self) -> None:
        seen = None
        while not self._closing.wait(self._period_s):
            if (task := self._task) is None or task is not seen:
                self._put_off()
            seen = task

    def _put_off(self) -> None:
        faulthandler.dump_traceback_later(self._timeout_s + self._period_s, exit=True)
