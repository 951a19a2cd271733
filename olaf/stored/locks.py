"""File locks that say whether a process is at work. The kernel frees them however it ends."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_TRIES = 20
_PAUSE_S = 0.05


@contextmanager
def locking(path: Path) -> Iterator[bool]:
    """Whether the lock was free. If so, it is ours within the block."""
    with path.open("a") as file:
        try:
            yield try_lock(file)
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough after a fork.


def try_lock(file: IO[str]) -> bool:
    """Tries for a second, since `is_locked` holds the lock for a moment too."""
    for _ in range(_TRIES):
        if _takes(file, fcntl.LOCK_EX):
            return True
        time.sleep(_PAUSE_S)
    return False


def is_locked(path: Path) -> bool:
    try:
        with path.open() as file:
            is_free = _takes(file, fcntl.LOCK_SH)
            fcntl.flock(file, fcntl.LOCK_UN)  # Another thread may have forked meanwhile.
    except (FileNotFoundError, NotADirectoryError):
        return False
    return not is_free


def _takes(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
