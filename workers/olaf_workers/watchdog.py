"""Ends a process whose env or model hangs."""

import faulthandler
from collections.abc import Iterator
from contextlib import contextmanager

from olaf_core import health
from olaf_core.experiment import Job


@contextmanager
def watchdog(job: Job) -> Iterator[None]:
    """Ends the process with the traceback of an env that hangs, even one stuck in native code."""
    faulthandler.dump_traceback_later(job.hang_timeout / 1000, exit=True)
    try:
        with health.working("the env or the learner", job.hang_timeout / 2000):
            yield
    finally:
        faulthandler.cancel_dump_traceback_later()
