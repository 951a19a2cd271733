"""What a bad network does to datagrams, in virtual time and in the proxy alike."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random

from olaf_core.wire import Kind
from olaf_core.wire.layouts import JOIN, SEGMENT

_WITH_ORIGIN = (Kind.JOIN, Kind.PROBE, Kind.WELCOME, Kind.ECHO)
_ADDRESS = range(JOIN.dtype.fields["ip"][1], JOIN.dtype.fields["asked_us"][1])


def flipped(datagram, bit):
    damaged = bytearray(datagram)
    damaged[bit // 8] ^= 0x80 >> bit % 8
    return bytes(damaged)


def with_field(datagram, layout, name, change):
    message = layout.unpack(datagram)
    changed = message._asdict() | {name: change(getattr(message, name))}
    return layout.pack(**changed) + datagram[layout.size :]


@dataclass
class Weather:
    """Each rate is per datagram. `done` counts what really happened."""

    rng: Random
    loss: float = 0
    duplication: float = 0
    reordering: float = 0
    corruption: float = 0
    spares_addresses: bool = False
    """On real sockets, or a switch would answer to whatever address the damage made."""
    done: Counter = field(default_factory=Counter)

    def __call__(self, datagram):
        """The copies that arrive, each after its delay in seconds."""
        if self._happens("loss"):
            return []
        copies = 1 + self._happens("duplication")
        return [
            (self.rng.uniform(0.001, 0.02) * self._happens("reordering"), self._damaged(datagram))
            for _ in range(copies)
        ]

    def _damaged(self, datagram):
        """Half of the hits go to the headers, which a large datagram would mostly spare."""
        if not self._happens("corruption"):
            return datagram
        span = len(datagram) if self.rng.random() < 0.5 else min(len(datagram), SEGMENT.size)
        bit = self.rng.randrange(8 * span)
        if self.spares_addresses and datagram[1] in _WITH_ORIGIN and bit // 8 in _ADDRESS:
            bit %= 8 * _ADDRESS.start
        return flipped(datagram, bit)

    def _happens(self, what):
        happens = self.rng.random() < getattr(self, what)
        self.done[what] += happens
        return happens
