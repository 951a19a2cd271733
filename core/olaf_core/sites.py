"""Where the roles of an experiment live. This is all that differs between launchers."""

import re
from ipaddress import IPv4Address, IPv4Network
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field

from olaf_core.errors import InputError

UPLINK_PORT = 1
ACCESS_PORT = 2
HIGHEST_PORT = 65535
NO_MAC = "00:00:00:00:00:00"


def checked_ip(text: str) -> str:
    try:
        return str(IPv4Address(text))
    except ValueError:
        raise InputError(f"'{text}' is not an IPv4 address, such as 203.0.113.10") from None


def checked_mac(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}", text.lower()):
        raise InputError(f"'{text}' is not a MAC, such as 02:00:00:00:00:01")
    return text.lower()


def _checked_prefix(text: str) -> str:
    try:
        return str(IPv4Network(text))
    except ValueError:
        raise InputError(f"'{text}' is not an IPv4 prefix, such as 192.0.2.0/24") from None


def _checked_endpoint(text: str) -> str:
    """gRPC also takes a host's name, or an IPv6 address in brackets."""
    found = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]+)", text)
    if not found or int(found[2]) > HIGHEST_PORT:
        raise InputError(f"'{text}' is not a host and a port, such as 127.0.0.1:9559")
    if re.fullmatch(r"[0-9.]+", found[1]):
        checked_ip(found[1])
    return text


Ip = Annotated[str, AfterValidator(checked_ip)]
Mac = Annotated[str, AfterValidator(checked_mac)]
Prefix = Annotated[str, AfterValidator(_checked_prefix)]
Endpoint = Annotated[str, AfterValidator(_checked_endpoint)]
SwitchPort = Annotated[int, Field(ge=0, lt=512)]  # v1model gives a port nine bits.


class Address(BaseModel, frozen=True, extra="forbid"):
    ip: Ip
    udp_port: Annotated[int, Field(ge=0, le=HIGHEST_PORT)]
    """May be 0, since a packet can say so and must not raise. A site's address may not."""
    mac: Mac = NO_MAC
    """Matters only on interfaces."""

    @classmethod
    def parse(cls, text: str, *, default_port: int | None = None, mac: str = NO_MAC) -> Self:
        """From `IP:PORT`, or from `IP` if there is a default port. Raises InputError."""
        if ":" not in text and default_port is None:
            raise InputError(f"'{text}' has no port; write it like 10.0.0.9:5000")
        host, port = text.rsplit(":", 1) if ":" in text else (text, str(default_port))
        ip = checked_ip(host)
        if not (port.isdecimal() and 0 < int(port) <= HIGHEST_PORT):
            raise InputError(f"'{port}' is not a port from 1 to {HIGHEST_PORT}")
        return cls(ip=ip, udp_port=int(port), mac=checked_mac(mac))

    @property
    def socket(self) -> tuple[str, int]:
        return self.ip, self.udp_port


def _with_a_port(address: Address) -> Address:
    if not address.udp_port:
        raise InputError(f"0 is not a port from 1 to {HIGHEST_PORT}")
    return address


SiteAddress = Annotated[Address, AfterValidator(_with_a_port)]


class SwitchSite(BaseModel, frozen=True, extra="forbid"):
    grpc: Endpoint
    """Where it serves P4Runtime, as `host:port`."""
    uplink: SiteAddress
    """Its own address on the uplink port."""
    access: SiteAddress
    """Its own address on every port below, to which workers and child switches send."""
    ports: dict[str, SwitchPort] = {}
    """The port of each worker or child switch, by name, that has one to itself."""
    routes: dict[Prefix, SwitchPort] = {}
    """The port for other traffic, by IPv4 prefix."""
    has_real_link: bool = False
    """The experiment's delay and loss are the uplink's own, so the switch does not add them."""

    def port_of(self, name: str) -> int:
        return self.ports.get(name, ACCESS_PORT)


class ServerSite(BaseModel, frozen=True, extra="forbid"):
    address: SiteAddress
    grpc: Endpoint
    listen_ip: Ip | None = None
    """The address to bind, if not the one that others use."""
    buffer: Endpoint | None = None
    """Where the in-memory buffer serves, for a job that needs one."""
    buffer_listen_ip: Ip | None = None


class Sites(BaseModel, frozen=True, extra="forbid"):
    switches: dict[str, SwitchSite]
    servers: tuple[ServerSite, ...]
    """One for each job, in order."""
    workers: dict[str, SiteAddress] = {}
    """By name. A worker without one takes any port, and is admitted once it has joined."""
    relays_counters: bool = False
    """If only the controller can reach the switches, it leaves their counters with the first
    server, and the judge reads them there."""

    def uplink_of(self, switch: str) -> Address:
        """A site may leave the address to routing, but servers on loopback need no other."""
        uplink = self.switches[switch].uplink
        is_local = all(IPv4Address(site.address.ip).is_loopback for site in self.servers)
        if is_local and IPv4Address(uplink.ip).is_unspecified:
            return uplink.model_copy(update={"ip": "127.0.0.1"})
        return uplink
