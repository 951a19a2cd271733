"""The sites of roles that are started by hand: from two addresses, or from a file."""

import re
from ipaddress import IPv4Address
from pathlib import Path

from pydantic import ValidationError

from olaf_core.errors import InputError
from olaf_core.experiment import Experiment
from olaf_core.experiment.files import read_table
from olaf_core.experiment.topology import ROOT
from olaf_core.sites import Address, ServerSite, Sites, SwitchSite

_SERVER_PORT = 7400
_SWITCH_PORT = 7420
_HIGHEST_PORT = 65535 - 15  # Further jobs take the ports that follow.
_ANYWHERE = "0.0.0.0"


def two_sites(experiment: Experiment, *, server: str, switch: str, listen: str | None) -> Sites:
    """One switch with its controller and workers, and the servers somewhere else.

    The switch sends up from whichever address routes to the server. Its P4Runtime port, which can
    rewrite the whole switch, stays on loopback.
    """
    if experiment.topology.switches:
        raise InputError("a tree of switches needs an address for each; give them with --sites")
    server_ip, server_port = _ip_and_port("--server", server, _SERVER_PORT)
    switch_ip, switch_port = _ip_and_port("--switch", switch, _SWITCH_PORT)
    site = SwitchSite(
        access=Address(ip=switch_ip, udp_port=switch_port),
        uplink=Address(ip=_ANYWHERE, udp_port=switch_port + 1),
        grpc=f"127.0.0.1:{switch_port}",
        has_real_link=True,
    )
    servers = tuple(
        ServerSite(
            address=Address(ip=server_ip, udp_port=port),
            grpc=f"{server_ip}:{port}",
            listen_ip=None if listen is None else _ip("--listen", listen),
        )
        for port in range(server_port, server_port + len(experiment.jobs))
    )
    return Sites(switches={ROOT: site}, servers=servers, relays_counters=True)


def read_sites(experiment: Experiment, path: Path) -> Sites:
    try:
        sites = Sites.model_validate(read_table(path))
    except ValidationError as error:
        first = error.errors()[-1]  # A mistyped key comes after the one that it leaves missing.
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    switches, jobs = list(experiment.topology.uplinks), len(experiment.jobs)
    if set(sites.switches) != set(switches) or len(sites.servers) != jobs:
        raise InputError(
            f"{path} must place the experiment's switches ({', '.join(switches)}) "
            f"and a server for each job ({jobs}), and no others"
        )
    addresses = [*sites.workers.values(), *(server.address for server in sites.servers)]
    addresses += [end for site in sites.switches.values() for end in (site.uplink, site.access)]
    for address in addresses:
        _check(path, address)
    # The root comes first, as in the experiment: results take its counters.
    return sites.model_copy(update={"switches": {name: sites.switches[name] for name in switches}})


def _check(path: Path, address: Address) -> None:
    _ip(path, address.ip)
    if not 0 < address.udp_port < 65536:
        raise InputError(f"{path}: {address.udp_port} is not a port from 1 to 65535")
    if not re.fullmatch(r"[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}", address.mac):
        raise InputError(f"{path}: '{address.mac}' is not a MAC, such as 02:00:00:00:00:01")


def _ip_and_port(flag: str, text: str, default_port: int) -> tuple[str, int]:
    host, colon, port = text.rpartition(":") if ":" in text else (text, "", "")
    ip = _ip(flag, host)
    if ip == _ANYWHERE:
        raise InputError(f"{flag}: nobody can send to {ip}; give the address that others use")
    if colon and not (port.isdecimal() and 0 < int(port) <= _HIGHEST_PORT):
        raise InputError(f"{flag}: '{port}' is not a port from 1 to {_HIGHEST_PORT}")
    return ip, int(port or default_port)


def _ip(source: object, text: str) -> str:
    try:
        return str(IPv4Address(text))
    except ValueError:
        raise InputError(
            f"{source}: '{text}' is not an IPv4 address, such as 203.0.113.10"
        ) from None
