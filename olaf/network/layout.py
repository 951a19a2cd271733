"""The hosts, cables and addresses of an experiment's network, as a pure function of it."""

import itertools
from collections.abc import Iterator
from ipaddress import IPv4Address
from typing import Self

from pydantic import BaseModel

from olaf_core.errors import InputError
from olaf_core.experiment import Experiment
from olaf_core.experiment.topology import ROOT, Topology
from olaf_core.plan import needs_buffer_role, planned_workers
from olaf_core.program import LOOP_PORT
from olaf_core.sites import ACCESS_PORT, UPLINK_PORT, Address, ServerSite, Sites, SwitchSite

SERVER_HOST = "ps"
PREFIX_LENGTH = 8
_SUBNET = IPv4Address("10.0.0.0")
_MAC_PREFIX = "02:4f:4c"
_SWITCH_UDP_PORT = 7000
_SERVER_UDP_PORTS = 7100
_WORKER_UDP_PORTS = 8000
_FIRST_HOST = 11


class End(BaseModel, frozen=True):
    node: str
    port: int

    @property
    def interface(self) -> str:
        return f"{self.node}-eth{self.port}"


class Cable(BaseModel, frozen=True):
    """Its upper end is the one nearer the servers."""

    lower: End
    upper: End


class Layout(BaseModel, frozen=True):
    topology: Topology
    hosts: dict[str, Address]
    """One for each worker, and one that all servers share."""
    cables: dict[str, Cable]
    """By the name of the node at the lower end."""

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        topology = experiment.topology
        ports = {name: _free_ports(name) for name in topology.uplinks}
        cables = {ROOT: _uplink(ROOT, End(node=SERVER_HOST, port=0))}
        cables |= {s.name: _uplink(s.name, next(ports[s.parent])) for s in topology.switches}
        hosts = {SERVER_HOST: _address(0, 1, 0)}
        numbers = {name: itertools.count(_FIRST_HOST) for name in ports}
        for index, worker in enumerate(planned_workers(experiment), 1):
            name, switch = f"h{index}", worker.switch
            hosts[name] = _address(list(ports).index(switch) + 1, next(numbers[switch]), 0)
            cables[name] = Cable(lower=End(node=name, port=0), upper=next(ports[switch]))
        if clash := hosts.keys() & ports.keys():
            raise InputError(f"'{min(clash)}' is the name of a host in Mininet; rename that switch")
        return cls(topology=topology, hosts=hosts, cables=cables)

    @property
    def switches(self) -> list[str]:
        return list(self.topology.uplinks)

    @property
    def worker_hosts(self) -> list[str]:
        return [name for name in self.hosts if name != SERVER_HOST]

    def ends(self, node: str) -> list[End]:
        both = (end for cable in self.cables.values() for end in (cable.lower, cable.upper))
        return [end for end in both if end.node == node]

    def host_at(self, ip: str) -> str:
        return next(name for name, address in self.hosts.items() if address.ip == ip)

    def switch_beside(self, host: str) -> Address:
        """The address to which a host sends OLAF's messages."""
        if host == SERVER_HOST:
            return self._switch_addresses(ROOT)[0]
        return self._switch_addresses(self.cables[host].upper.node)[1]

    def sites(self, experiment: Experiment, switch_grpc: list[str], job_grpc: list[str]) -> Sites:
        """The gRPC addresses are in the order of the switches, and of the jobs."""
        hosts = self._seat(experiment)
        servers = (self._on(SERVER_HOST, _SERVER_UDP_PORTS + n) for n in itertools.count(1))
        return Sites(
            switches={
                name: self._switch_site(name, grpc, hosts)
                for name, grpc in zip(self.switches, switch_grpc, strict=True)
            },
            servers=tuple(
                ServerSite(
                    address=address,
                    grpc=grpc,
                    listen_ip=address.ip,
                    buffer=f"{address.ip}:{address.udp_port}" if needs_buffer_role(job) else None,
                )
                for job, grpc, address in zip(experiment.jobs, job_grpc, servers, strict=False)
            ),
            workers={
                worker: self._on(host, _WORKER_UDP_PORTS + index)
                for index, (worker, host) in enumerate(hosts.items(), 1)
            },
        )

    def _seat(self, experiment: Experiment) -> dict[str, str]:
        """Each worker's host. A later experiment with more workers makes them share."""
        turns = {
            switch: itertools.cycle(
                [host for host in self.worker_hosts if self.cables[host].upper.node == switch]
            )
            for switch in self.switches
        }
        hosts = {}
        for worker in planned_workers(experiment):
            if (host := next(turns[worker.switch], None)) is None:
                raise InputError(
                    f"the network has no host on switch {worker.switch}; "
                    "take it down, and bring it up from this experiment"
                )
            hosts[worker.name] = host
        return hosts

    def _on(self, host: str, udp_port: int) -> Address:
        return self.hosts[host].model_copy(update={"udp_port": udp_port})

    def _switch_addresses(self, name: str) -> tuple[Address, Address]:
        """On its uplink, and on the ports below."""
        number = self.switches.index(name) + 1
        return _address(number, 1, _SWITCH_UDP_PORT), _address(number, 2, _SWITCH_UDP_PORT)

    def _switch_site(self, name: str, grpc: str, hosts: dict[str, str]) -> SwitchSite:
        uplink, access = self._switch_addresses(name)
        nodes = {**{switch: switch for switch in self.switches}, **hosts}
        uppers = {below: self.cables[node].upper for below, node in nodes.items()}
        return SwitchSite(
            grpc=grpc,
            uplink=uplink,
            access=access,
            ports={below: end.port for below, end in uppers.items() if end.node == name},
            # No wider prefix: the program keeps no TTL, so a stray packet would loop for good.
            routes={f"{at.ip}/32": self._port_towards(name, h) for h, at in self.hosts.items()},
        )

    def _port_towards(self, switch: str, node: str) -> int:
        while node in self.cables:
            upper = self.cables[node].upper
            if upper.node == switch:
                return upper.port
            node = upper.node
        return UPLINK_PORT


def is_emulated(sites: Sites) -> bool:
    """Whether the addresses are a layout's, and so mean nothing outside its namespaces."""
    return sites.switches[ROOT].access.mac.startswith(_MAC_PREFIX)


def _uplink(switch: str, upper: End) -> Cable:
    return Cable(lower=End(node=switch, port=UPLINK_PORT), upper=upper)


def _free_ports(switch: str) -> Iterator[End]:
    yield from (End(node=switch, port=port) for port in range(ACCESS_PORT, LOOP_PORT))
    raise InputError(
        f"switch {switch} has {LOOP_PORT - ACCESS_PORT} ports for workers and switches, "
        "which is too few; add switches to the topology"
    )


def _address(switch_number: int, host_number: int, udp_port: int) -> Address:
    ip = _SUBNET + (switch_number << 16 | host_number)
    return Address(ip=str(ip), udp_port=udp_port, mac=f"{_MAC_PREFIX}:{ip.packed[1:].hex(':')}")
