"""Settings for the ports of a running switch, and for the bottleneck links on them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Direction:
    """One way of a link: random loss, then a tail-drop buffer drained at a rate, then a delay.

    The rate counts whole Ethernet frames; None is unlimited. The buffer holds the frames that
    wait for the wire or are being sent, not those in flight.
    """

    rate_bps: float | None = None
    delay_us: int = 0
    loss: float = 0.0
    buffer_packets: int = 256

    def __post_init__(self) -> None:
        if self.rate_bps is not None and not self.rate_bps >= 1:
            raise ValueError(f"rate_bps must be at least 1, or None, not {self.rate_bps}")
        if self.delay_us < 0:
            raise ValueError(f"delay_us must not be negative, not {self.delay_us}")
        if not 0 <= self.loss <= 1:
            raise ValueError(f"loss must be between 0 and 1, not {self.loss}")
        if self.buffer_packets < 1:
            raise ValueError(f"buffer_packets must be at least 1, not {self.buffer_packets}")


@dataclass(frozen=True)
class Link:
    """A bottleneck on a port. Outbound is away from the switch."""

    outbound: Direction = field(default_factory=Direction)
    inbound: Direction = field(default_factory=Direction)
    seed: int = 0


@dataclass(frozen=True)
class InterfacePort:
    """A network interface, through a packet socket. Needs CAP_NET_RAW."""

    number: int
    name: str
    link: Link | None = None


@dataclass(frozen=True)
class UdpPort:
    """A UDP socket that any number of hosts share. Bind to port 0 to get a free one.

    A datagram enters the pipeline behind Ethernet, IPv4 and UDP headers that name its sender and
    this socket. A frame that leaves has its UDP payload sent to the address in its headers.
    """

    number: int
    bind: tuple[str, int] = ("127.0.0.1", 0)
    link: Link | None = None


Port = InterfacePort | UdpPort


@dataclass(frozen=True)
class DirectionStats:
    """What became of the frames that entered one way of a link."""

    carried_packets: int
    carried_bytes: int
    lost_packets: int
    lost_bytes: int
    overflowed_packets: int
    overflowed_bytes: int


@dataclass(frozen=True)
class PortStats:
    """A port's traffic, in whole frames. Without a link, every frame counts as carried."""

    outbound: DirectionStats
    inbound: DirectionStats
    unsendable_packets: int
    """Not IPv4 UDP (on a UDP port), bound off loopback from loopback, or refused by the kernel."""
    oversized_packets: int
    """Arrived longer than the switch's longest frame."""
