"""Keeps a generator's model fresh from a thread of its own, so that no env waits for a patch."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread
from typing import Self

from olaf_core.errors import JobFinishedError, RunError
from olaf_core.experiment import Job
from olaf_core.plan import JobPlan
from olaf_core.server_api import ServerClient, ServerUnreachableError
from olaf_workers.generating.sources import Version, open_source

log = logging.getLogger(__name__)
PATIENCE_S = 60.0
ASK_IF_DONE_S = 1.0
_FETCH_SHARE = 0.1
_FETCHES_PER_USE = 4
_LONGEST_IDLE_S = 1.0
_RETRY_S = 0.1


def interval_s(job: Job, fetch_s: float, use_s: float) -> float:
    """The time until the next fetch, given what one takes and how often a version is taken up.

    A server with many generators answers slowly, and so is asked less.
    """
    if job.generation.follow_every is not None:
        return job.generation.follow_every / 1000
    from_store = job.generation.source == "store"
    news_s = (job.server.store_every / 4 if from_store else job.server.publish_every) / 1000
    return max(news_s, fetch_s / _FETCH_SHARE, min(use_s / _FETCHES_PER_USE, _LONGEST_IDLE_S))


class Following:
    """Use as a context manager. Patches go into a second buffer, which `newest` hands over."""

    def __init__(self, job: JobPlan, on_failure: Callable[[], None]) -> None:
        self.failure: Exception | None = None
        """JobFinishedError once the job is done, or why the model can be followed no further."""
        self._on_failure = on_failure
        self._job = job.settings
        self._server = ServerClient(job.site.grpc)
        self._source = open_source(job, self._server)
        self._newest: Version | None = None
        self._used_s, self._use_s = time.monotonic(), 0.0
        self._fetch_due_s = self._ask_due_s = -math.inf
        self._lost_s: float | None = None
        self._closing = Event()
        self._thread = Thread(target=self._follow, name="olaf-following", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._server.close()  # It cancels a call that is under way.
        self._thread.join(1)
        self._source.close()

    def newest(self) -> Version | None:
        """The newest whole version, or None before the first."""
        now_s = time.monotonic()
        self._used_s, self._use_s = now_s, now_s - self._used_s
        return self._newest

    def is_current(self) -> bool:
        return self._newest is not None and self._lost_s is None

    def _follow(self) -> None:
        try:
            while not self._closing.wait(self._until_due_s()):
                if time.monotonic() >= self._ask_due_s:
                    self._end_if_done()
                if time.monotonic() >= self._fetch_due_s:
                    self._fetch()
        except Exception as error:
            self.failure = error
            self._on_failure()

    def _until_due_s(self) -> float:
        return max(min(self._fetch_due_s, self._ask_due_s) - time.monotonic(), 0)

    def _end_if_done(self) -> None:
        with suppress(ServerUnreachableError):
            if self._server.is_finished():
                raise JobFinishedError("the server says that the job is done")
        self._ask_due_s = time.monotonic() + ASK_IF_DONE_S

    def _fetch(self) -> None:
        began_s, held = time.monotonic(), self._newest
        try:
            self._newest = self._source.fetch()
        except ConnectionError as error:
            self._sit_out(error)
            return
        now_s = time.monotonic()
        if self._lost_s is not None:
            log.info("following the model from version %d", self._newest.number)
            self._lost_s = None
        if held and held.number != self._newest.number:  # So the job goes on, and nobody need ask.
            self._ask_due_s = now_s + ASK_IF_DONE_S
        fetch_s = now_s - began_s if held else 0  # The first also connects and loads the codec.
        use_s = max(self._use_s, now_s - self._used_s)
        self._fetch_due_s = now_s + interval_s(self._job, fetch_s, use_s)

    def _sit_out(self, error: ConnectionError) -> None:
        now_s = time.monotonic()
        self._fetch_due_s = now_s + _RETRY_S
        if self._closing.is_set():
            return
        if self._lost_s is None:
            self._lost_s = now_s
            log.info("waiting for the model: %s", error)
        elif now_s - self._lost_s > PATIENCE_S:
            raise RunError(f"no model came in {PATIENCE_S:g} s: {error}") from None
