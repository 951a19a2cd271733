"""The sites of roles that are started by hand: from two addresses, or from a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from olaf_core.errors import InputError
from olaf_core.experiment import Experiment
from olaf_core.experiment.files import read_table
from olaf_core.experiment.topology import ROOT
from olaf_core.plan import needs_buffer_role
from olaf_core.sites import HIGHEST_PORT, Address, ServerSite, Sites, SwitchSite, checked_ip

_SERVER_PORT = 7400
_SWITCH_PORT = 7420
_HIGHEST_FIRST_PORT = HIGHEST_PORT - 15  # Further jobs take the ports that follow.
_ANYWHERE = "0.0.0.0"


def two_sites(experiment: Experiment, *, server: str, switch: str, listen: str | None) -> Sites:
    """One switch with its controller and workers, and the servers somewhere else.

    The switch sends up from whichever address routes to the server. Its P4Runtime port, which can
    rewrite the whole switch, stays on loopback. Buffers are beside it, so that no trajectory
    crosses the bottleneck.
    """
    if experiment.topology.switches:
        raise InputError("a tree of switches needs an address for each; give them with --sites")
    server_ip, server_port = _destination("--server", server, _SERVER_PORT)
    switch_ip, switch_port = _destination("--switch", switch, _SWITCH_PORT)
    with blaming("--listen"):
        listen_ip = None if listen is None else checked_ip(listen)
    site = SwitchSite(
        access=Address(ip=switch_ip, udp_port=switch_port),
        uplink=Address(ip=_ANYWHERE, udp_port=switch_port + 1),
        grpc=f"127.0.0.1:{switch_port}",
        has_real_link=True,
    )
    servers = tuple(
        ServerSite(
            address=Address(ip=server_ip, udp_port=server_port + index),
            grpc=f"{server_ip}:{server_port + index}",
            listen_ip=listen_ip,
            buffer=f"{switch_ip}:{switch_port + 1 + index}" if needs_buffer_role(job) else None,
        )
        for index, job in enumerate(experiment.jobs)
    )
    return Sites(switches={ROOT: site}, servers=servers, relays_counters=True)


def read_sites(experiment: Experiment, path: Path) -> Sites:
    try:
        sites = Sites.model_validate(read_table(path))
    except ValidationError as error:
        first = error.errors()[-1]  # A mistyped key comes after the one that it leaves missing.
        key = ".".join(str(part) for part in first["loc"] if part != "[key]")
        raise InputError(f"{path}: {key}: {first['msg'].removeprefix('Value error, ')}") from None
    switches, jobs = list(experiment.topology.uplinks), len(experiment.jobs)
    if set(sites.switches) != set(switches) or len(sites.servers) != jobs:
        raise InputError(
            f"{path} must place the experiment's switches ({', '.join(switches)}) "
            f"and a server for each job ({jobs}), and no others"
        )
    for job, site in zip(experiment.jobs, sites.servers, strict=True):
        if needs_buffer_role(job) and site.buffer is None:
            raise InputError(
                f"{path}: '{job.label}' has generators, so give its server "
                'buffer = "HOST:PORT", or give the job a buffer.url'
            )
    # The root comes first, as in the experiment: results take its counters.
    return sites.model_copy(update={"switches": {name: sites.switches[name] for name in switches}})


@contextmanager
def blaming(flag: str) -> Iterator[None]:
    """Names the flag in a complaint about its value."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{flag}: {error}") from None


def _destination(flag: str, text: str, default_port: int) -> tuple[str, int]:
    with blaming(flag):
        ip, port = Address.parse(text, default_port=default_port).socket
        if ip == _ANYWHERE:
            raise InputError(f"nobody can send to {ip}; give the address that others use")
        if port > _HIGHEST_FIRST_PORT:
            raise InputError(f"'{port}' is not a port from 1 to {_HIGHEST_FIRST_PORT}")
    return ip, port
