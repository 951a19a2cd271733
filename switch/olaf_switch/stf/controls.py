"""The commands that STF borrows from BMv2's command line: replication and indexed state."""

from collections.abc import Sequence

from olaf_switch.entries import Count, MeterRates, Replica
from olaf_switch.stf.commands import Control
from olaf_switch.stf.names import resolve
from olaf_switch.switch import Switch

_US_PER_S = 1_000_000


class Controls:
    """Each public method is the command of that name, and returns what the command prints."""

    def __init__(self, switch: Switch) -> None:
        self._switch = switch
        self._nodes: list[list[Replica]] = []  # BMv2 numbers them from 0 as they are made.
        self._group_nodes: dict[int, list[int]] = {}
        self._session_groups: dict[int, int] = {}

    def run(self, command: Control) -> str | None:
        names = [self._resolve(command)] if command.name else []
        rates = [_rates(command.rates)] if command.rates else []
        printed: str | None = getattr(self, command.verb)(*names, *command.numbers, *rates)
        return printed

    def mc_mgrp_create(self, group: int) -> None:
        self._switch.multicast_groups.insert(group, ())
        self._group_nodes[group] = []

    def mc_node_create(self, rid: int, *ports: int) -> None:
        self._nodes.append([Replica(port, rid) for port in sorted(set(ports))])

    def mc_node_update(self, node: int, *ports: int) -> None:
        rid = self._node(node)[0].instance
        self._nodes[node] = [Replica(port, rid) for port in sorted(set(ports))]
        self._replicate()

    def mc_node_associate(self, group: int, node: int) -> None:
        self._node(node)
        if group not in self._group_nodes:
            raise ValueError(f"there is no group {group}; put `mc_mgrp_create {group}` first")
        self._group_nodes[group].append(node)
        self._replicate()

    def mirroring_add(self, session: int, port: int) -> None:
        self._session_groups.pop(session, None)
        self._set_session(session, [Replica(port)])

    def mirroring_add_mc(self, session: int, group: int) -> None:
        self._session_groups[session] = group
        self._replicate()

    def mirroring_delete(self, session: int) -> None:
        self._session_groups.pop(session, None)
        self._switch.clone_sessions.delete(session)

    def mirroring_get(self, session: int) -> str:
        replicas = self._switch.clone_sessions.read().get(session, ())
        return f"session {session} copies to ports {[replica.port for replica in replicas]}"

    def counter_read(self, name: str, index: int) -> str:
        count = self._switch.counter(name).read(index)
        return f"{name}[{index}] = {count.packets} packets, {count.bytes} bytes"

    def counter_write(self, name: str, index: int, packets: int, size_bytes: int) -> None:
        self._switch.counter(name).write(index, Count(packets, size_bytes))

    def register_read(self, name: str, index: int) -> str:
        return f"{name}[{index}] = {self._switch.register(name).read(index)}"

    def register_write(self, name: str, index: int, value: int) -> None:
        self._switch.register(name).write(index, value)

    def register_reset(self, name: str) -> None:
        register = self._switch.register(name)
        for index in range(register.size):
            register.write(index, 0)

    def meter_get_rates(self, name: str, index: int) -> str:
        return f"{name}[{index}] = {self._switch.meter(name).read(index) or 'always green'}"

    def meter_set_rates(self, name: str, index: int, rates: MeterRates) -> None:
        self._switch.meter(name).write(index, rates)

    def meter_array_set_rates(self, name: str, rates: MeterRates) -> None:
        meter = self._switch.meter(name)
        for index in range(meter.size):
            meter.write(index, rates)

    def _resolve(self, command: Control) -> str:
        kind = command.verb.partition("_")[0]
        return resolve(kind, command.name, getattr(self._switch.program, f"{kind}s"))

    def _node(self, node: int) -> list[Replica]:
        if node >= len(self._nodes):
            raise ValueError(f"there is no node {node}; mc_node_create numbers them from 0")
        return self._nodes[node]

    def _replicate(self) -> None:
        """A session follows its group, and a group its nodes, whichever was written first."""
        groups = self._switch.multicast_groups
        for group, nodes in self._group_nodes.items():
            groups.modify(group, [replica for node in nodes for replica in self._nodes[node]])
        for session, group in self._session_groups.items():
            self._set_session(session, groups.read().get(group, ()))

    def _set_session(self, session: int, replicas: Sequence[Replica]) -> None:
        sessions = self._switch.clone_sessions
        (sessions.modify if session in sessions.read() else sessions.insert)(session, replicas)


def _rates(pairs: Sequence[tuple[float, int]]) -> MeterRates:
    (committed_per_us, committed_burst), (peak_per_us, peak_burst) = pairs
    committed_per_s, peak_per_s = (
        round(committed_per_us * _US_PER_S),
        round(peak_per_us * _US_PER_S),
    )
    return MeterRates(committed_per_s, committed_burst, peak_per_s, peak_burst)
