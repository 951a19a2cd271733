"""Makes the children of a child that ends our own, so that we learn how each of them ends."""

import ctypes
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

_PR_SET_CHILD_SUBREAPER, _PR_GET_CHILD_SUBREAPER = 36, 37
_one_at_a_time = Lock()


class Child:
    """A child that no `subprocess.Popen` made, with as much of that interface as we use."""

    stdin = None

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None

    def poll(self) -> int | None:
        return self._collect(os.WNOHANG)

    def wait(self) -> None:
        self._collect(0)

    def terminate(self) -> None:
        if self.poll() is None:
            os.kill(self.pid, signal.SIGTERM)

    def _collect(self, options: int) -> int | None:
        if self.returncode is None:
            try:
                pid, status = os.waitpid(self.pid, options)
            except ChildProcessError:  # The caller ignores SIGCHLD, so the status is lost.
                pid, status = self.pid, 0
            if pid:
                self.returncode = os.waitstatus_to_exitcode(status)
        return self.returncode


def can_adopt() -> bool:
    """Only Linux can, and not under every sandbox."""
    return hasattr(ctypes.CDLL(None), "prctl") and _is_adopting() is not None


@contextmanager
def adopting() -> Iterator[None]:
    """Descendants that lose their parent within the block become our children, and stay so."""
    with _one_at_a_time:
        before = _is_adopting()
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
        try:
            yield
        finally:
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(bool(before)))


def _is_adopting() -> bool | None:
    answer = ctypes.c_int()
    failed = ctypes.CDLL(None).prctl(_PR_GET_CHILD_SUBREAPER, ctypes.byref(answer))
    return None if failed else bool(answer.value)
