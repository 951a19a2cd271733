"""Where the roles of an experiment live. This is all that differs between launchers."""

from pydantic import BaseModel

UPLINK_PORT = 1
ACCESS_PORT = 2


class Address(BaseModel, frozen=True, extra="forbid"):
    ip: str
    udp_port: int
    mac: str = "00:00:00:00:00:00"
    """Matters only on interfaces."""

    @property
    def socket(self) -> tuple[str, int]:
        return self.ip, self.udp_port


class SwitchSite(BaseModel, frozen=True, extra="forbid"):
    grpc: str
    """Where it serves P4Runtime, as `host:port`."""
    uplink: Address
    """Its own address on the uplink port."""
    access: Address
    """Its own address on every port below, to which workers and child switches send."""
    ports: dict[str, int] = {}
    """The port of each worker or child switch, by name, that has one to itself."""
    routes: dict[str, int] = {}
    """The port for other traffic, by IPv4 prefix."""
    has_real_link: bool = False
    """The experiment's delay and loss are the uplink's own, so the switch does not add them."""

    def port_of(self, name: str) -> int:
        return self.ports.get(name, ACCESS_PORT)


class ServerSite(BaseModel, frozen=True, extra="forbid"):
    address: Address
    grpc: str
    listen_ip: str | None = None
    """The address to bind, if not the one that others use."""


class Sites(BaseModel, frozen=True, extra="forbid"):
    switches: dict[str, SwitchSite]
    servers: tuple[ServerSite, ...]
    """One for each job, in order."""
    workers: dict[str, Address] = {}
    """By name. A worker without one takes any port, and is admitted once it has joined."""
    relays_counters: bool = False
    """If only the controller can reach the switches, it leaves their counters with the first
    server, and the judge reads them there."""
