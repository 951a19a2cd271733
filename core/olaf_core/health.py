"""Whether this process's role is alive, and whether it is ready.

A role that is not alive is stuck, and a restart helps. One that is not ready lacks a peer, and a
restart does not. The checks run only when somebody asks, on the thread that answers.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Check = Callable[[], bool]
_vital: dict[object, tuple[str, Check]] = {}
_needed: dict[object, tuple[str, Check]] = {}


def alive_if(check: Check, otherwise: str) -> AbstractContextManager[None]:
    return _listed(_vital, check, otherwise)


def ready_if(check: Check, otherwise: str) -> AbstractContextManager[None]:
    return _listed(_needed, check, otherwise)


def working(task: str, within_s: float) -> AbstractContextManager[None]:
    """The role is stuck if this block lasts longer. A wait for a peer belongs outside it."""
    deadline_s = time.monotonic() + within_s
    return alive_if(lambda: time.monotonic() < deadline_s, f"{task} is stuck")


def faults() -> list[str]:
    """Why the role is not alive."""
    return _failing(_vital)


def wants() -> list[str]:
    """Why the role is not ready. One that has named nothing it needs is still starting."""
    return _failing(_needed) if _needed else ["it is starting or stopping"]


@contextmanager
def _listed(
    checks: dict[object, tuple[str, Check]], check: Check, otherwise: str
) -> Iterator[None]:
    key = object()
    checks[key] = otherwise, check
    try:
        yield
    finally:
        del checks[key]


def _failing(checks: dict[object, tuple[str, Check]]) -> list[str]:
    return [otherwise for otherwise, check in checks.copy().values() if not check()]
