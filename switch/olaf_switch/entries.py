"""The values that cross the control plane. All numbers are unsigned integers."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Exact:
    value: int


@dataclass(frozen=True)
class Lpm:
    value: int
    prefix_len: int


@dataclass(frozen=True)
class Ternary:
    """Also serves `optional` keys, with a mask of all ones or of zero."""

    value: int
    mask: int


@dataclass(frozen=True)
class Range:
    """Both ends are included."""

    low: int
    high: int


Match = Exact | Lpm | Ternary | Range


@dataclass(frozen=True)
class Action:
    """An action by its full name, with its arguments in the order of its parameters."""

    name: str
    args: tuple[int, ...] = ()


@dataclass(frozen=True)
class Member:
    """A member of the table's action profile."""

    id: int


@dataclass(frozen=True)
class Group:
    """A group of the table's action selector."""

    id: int


@dataclass(frozen=True)
class Entry:
    """A table entry, identified by its key and priority.

    The key has one match for each key field, in order; None matches anything. As in P4Runtime,
    the highest priority wins. Only tables with a ternary, optional or range field use it.
    """

    key: tuple[Match | None, ...]
    action: Action | Member | Group
    priority: int = 0


class Replica(NamedTuple):
    """One copy of a multicast or cloned packet. Egress sees `instance` as `egress_rid`."""

    port: int
    instance: int = 0


class Count(NamedTuple):
    packets: int
    bytes: int


class MeterRates(NamedTuple):
    """A two-rate meter's settings, in the meter's own unit (bytes or packets)."""

    committed_per_s: int
    committed_burst: int
    peak_per_s: int
    peak_burst: int
