"""Arithmetic on the 32-bit numbers that wrap: epochs, sequence numbers and versions."""

import time

_MODULUS = 2**32
HALF_TURN = _MODULUS // 2
WINDOW = 64


def wrap(number: int) -> int:
    return number % _MODULUS


def ahead(a: int, b: int) -> int:
    """How far `a` lies after `b`; negative if before."""
    return (a - b + _MODULUS // 2) % _MODULUS - _MODULUS // 2


def unwrap(wrapped: int, near: int) -> int:
    return near + ahead(wrapped, near)


def new_epoch() -> int:
    """Later than that of any process started in the last six years: tenths of a second."""
    return as_epoch(time.time_ns() // 100_000_000)


def as_epoch(number: int) -> int:
    """Zero is no epoch, so neither it nor the number opposite it is ever used."""
    return wrap(number + (number % HALF_TURN == 0))


class ReplayWindow:
    """Lets each sequence number of one epoch through once, unless it comes 64 or more late."""

    def __init__(self) -> None:
        self.newest: int | None = None
        self._seen = 0

    def accept(self, seq: int) -> bool:
        lead = WINDOW if self.newest is None else ahead(seq, self.newest)
        if lead > 0:
            self.newest = seq
            self._seen = (self._seen << min(lead, WINDOW) | 1) % 2**WINDOW
            return True
        if lead <= -WINDOW or self._seen >> -lead & 1:
            return False
        self._seen |= 1 << -lead
        return True
