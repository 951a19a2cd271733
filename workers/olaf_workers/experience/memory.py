"""The in-memory back end: the line, with a clock and with threads that wait on it."""

import secrets
import time
from threading import Condition, Lock

from olaf_core.clock import now_us
from olaf_workers.experience.backend import Backlog, Demand, Limits, Parcel
from olaf_workers.experience.bundle import Bundle
from olaf_workers.experience.line import Line


class MemoryBackend:
    def __init__(self, limits: Limits) -> None:
        # A receipt from before a restart must acknowledge nothing.
        self._line = Line(limits, first_receipt=secrets.randbits(63))
        self._lock = Lock()
        self._stored = Condition(self._lock)
        self._granted = Condition(self._lock)
        self._is_closed = False

    def store(self, bundle: Bundle, data: bytes) -> bool:
        with self._lock:
            self._line.store(bundle, data, now_us())
            self._stored.notify()
            return self._line.has_room

    def wait_for_room(self, timeout_s: float) -> bool:
        with self._lock:
            may_go = self._granted.wait_for(
                lambda: self._is_closed or self._line.use_pass(), timeout_s
            )
            return may_go or self._line.is_empty(now_us())

    def take(self, demand: Demand, timeout_s: float) -> list[Parcel]:
        deadline = time.monotonic() + timeout_s
        with self._lock:
            while not self._is_closed:
                left_s = deadline - time.monotonic()
                asked = demand if left_s > 0 else demand._replace(least_steps=0)
                parcels = self._line.take(asked, now_us())
                self._granted.notify(self._line.passes)
                if parcels or left_s <= 0:
                    if not self._line.is_empty(now_us()):
                        self._stored.notify()
                    return parcels
                self._stored.wait(left_s)
            return []

    def renew(self, receipts: list[bytes]) -> None:
        with self._lock:
            self._line.renew(receipts, now_us())

    def acknowledge(self, receipts: list[bytes]) -> None:
        with self._lock:
            self._line.acknowledge(receipts)
            self._granted.notify(self._line.passes)

    def backlog(self) -> Backlog:
        with self._lock:
            return self._line.backlog(now_us())

    def clock_us(self) -> int:
        return now_us()

    def close(self) -> None:
        """Ends every wait."""
        with self._lock:
            self._is_closed = True
            self._stored.notify_all()
            self._granted.notify_all()
