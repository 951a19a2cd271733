"""Sends PROBEs and waits for an ECHO, and answers them where no server is running."""

import random
import select
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread

from olaf_core.udp import Peer
from olaf_core.wire import Kind
from olaf_core.wire.layouts import PROBE, parse

PROBES = 20
"""So many that a link which loses half of them each way is seldom taken for a broken one."""
_IP_MTU_DISCOVER, _IP_PMTUDISC_DO = 10, 2
_POLL_S = 0.05


@dataclass(frozen=True)
class Pace:
    gap_s: float
    patience_s: float
    """How long the last probe is waited for."""


def round_trip_ms(udp: socket.socket, job: int, size_bytes: int, pace: Pace) -> float | None:
    """Stops at the first ECHO. `udp` is connected, so OSError is the local kernel's refusal."""
    # Or the kernel would fragment a large probe, and hide a small MTU.
    udp.setsockopt(socket.IPPROTO_IP, _IP_MTU_DISCOVER, _IP_PMTUDISC_DO)
    sent_s: dict[int, float] = {}
    for wait_s in [pace.gap_s] * (PROBES - 1) + [pace.patience_s]:
        token = random.getrandbits(63)
        sent_s[token] = time.monotonic()
        udp.send(PROBE.pack(kind=Kind.PROBE, job=job, asked_us=token).ljust(size_bytes, b"\0"))
        while select.select([udp], [], [], max(sent_s[token] + wait_s - time.monotonic(), 0))[0]:
            echo, _ = parse(udp.recv(65536)) or (None, b"")
            if echo and echo.kind == Kind.ECHO and echo.asked_us in sent_s:
                return 1000 * (time.monotonic() - sent_s[echo.asked_us])
    return None


@contextmanager
def standing_in(udp: socket.socket, address: Peer) -> Iterator[None]:
    """Takes a server's address within the block. Raises OSError if a server has it."""
    done = Event()
    with udp:
        udp.bind(address)
        thread = Thread(target=_echo, args=(udp, done), name="stand-in")
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def _echo(udp: socket.socket, done: Event) -> None:
    udp.settimeout(_POLL_S)
    while not done.is_set():
        with suppress(OSError):
            datagram, switch = udp.recvfrom(65536)
            probe, padding = parse(datagram) or (None, b"")
            if probe and probe.kind == Kind.PROBE:
                udp.sendto(PROBE.pack(**probe._asdict() | {"kind": Kind.ECHO}) + padding, switch)
