"""How a role learns that it should stop: by a signal, or by losing its launcher."""

import atexit
import os
import signal
import sys
import time
from threading import Event, Thread

TETHER = "OLAF_TETHERED"
_ORPHAN_GRACE_S = 20


def stop_event() -> Event:
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # On another thread, since the one interrupted may hold the event's lock.
        signal.signal(number, lambda *_: Thread(target=stop.set).start())
    if os.environ.pop(TETHER, None):
        Thread(target=_follow_launcher, args=(stop,), daemon=True).start()
    return stop


def _follow_launcher(stop: Event) -> None:
    """The launcher holds our stdin open, so it closes even if the launcher is killed outright."""
    os.read(sys.stdin.fileno(), 1)
    # A role has a process group of its own, and nobody is left to end what its env started.
    atexit.register(os.killpg, 0, signal.SIGKILL)
    stop.set()
    time.sleep(_ORPHAN_GRACE_S)
    os.killpg(0, signal.SIGKILL)
