"""How a role learns that it should stop: by a signal, or by losing its launcher."""

import os
import signal
import sys
from threading import Event, Thread

TETHER = "OLAF_TETHERED"
_ORPHAN_GRACE_S = 20


def stop_event() -> Event:
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    if os.environ.pop(TETHER, None):
        Thread(target=_follow_launcher, args=(stop,), daemon=True).start()
    return stop


def _follow_launcher(stop: Event) -> None:
    """The launcher holds our stdin open, so it closes even if the launcher is killed outright."""
    os.read(sys.stdin.fileno(), 1)
    stop.set()
    signal.alarm(_ORPHAN_GRACE_S)
