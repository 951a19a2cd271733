"""What leaves the switch, dissected on demand."""

from dataclasses import dataclass
from functools import cached_property

from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether

from olaf_core.wire import Kind, Olaf
from olaf_core.wire.layouts import FRAMING_BYTES


@dataclass(frozen=True)
class Departure:
    port: int
    frame: bytes

    @cached_property
    def packet(self):
        return Ether(self.frame)

    @cached_property
    def message(self):
        return Olaf(self.frame[FRAMING_BYTES:])

    def is_for(self, host):
        """Whether it is on the host's port, and addressed to it from the switch at every layer."""
        packet, ends = self.packet, (host.switch, host.address)
        return (
            self.port == host.port
            and UDP in packet
            and [packet.src, packet.dst] == [end.mac for end in ends]
            and [packet.payload.src, packet.payload.dst] == [end.ip for end in ends]
            and [packet.sport, packet.dport] == [end.udp_port for end in ends]
        )


class Departures(list):
    """By port, and on each port in the order of leaving."""

    @classmethod
    def by_port(cls, left):
        return cls(Departure(*pair) for pair in sorted(left, key=lambda pair: pair[0]))

    def to(self, host):
        """The messages for one host."""
        return [departure.message for departure in self if departure.is_for(host)]

    def of(self, kind):
        return [departure.message for departure in self if departure.message.kind == kind]

    @property
    def segments(self):
        return self.of(Kind.SEGMENT)
