"""The embedded switch: runs a v1model program, compiled from its BMv2 JSON to machine code."""

from olaf_switch.control.arrays import Counter, Meter, Register, ValueSet
from olaf_switch.control.profiles import ActionProfile
from olaf_switch.control.replication import ReplicaLists
from olaf_switch.control.tables import Table
from olaf_switch.datapath import Datapath
from olaf_switch.entries import (
    Action,
    Count,
    Entry,
    Exact,
    Group,
    Lpm,
    Match,
    Member,
    MeterRates,
    Range,
    Replica,
    Ternary,
)
from olaf_switch.errors import (
    AlreadyExistsError,
    ImmutableError,
    InUseError,
    InvalidArgumentError,
    NoProgramError,
    NotFoundError,
    OutOfRangeError,
    PacketError,
    ProgramError,
    SwitchError,
    TableFullError,
    UnsupportedError,
)
from olaf_switch.frames import Frames
from olaf_switch.ports import (
    Direction,
    DirectionStats,
    InterfacePort,
    Link,
    Port,
    PortStats,
    UdpPort,
)
from olaf_switch.program import ActionSpec, KeySpec, ParamSpec, Program, TableSpec
from olaf_switch.switch import Switch, SwitchStats
from olaf_switch.trace import TraceRecord

__all__ = [
    "Action",
    "ActionProfile",
    "ActionSpec",
    "AlreadyExistsError",
    "Count",
    "Counter",
    "Datapath",
    "Direction",
    "DirectionStats",
    "Entry",
    "Exact",
    "Frames",
    "Group",
    "ImmutableError",
    "InUseError",
    "InterfacePort",
    "InvalidArgumentError",
    "KeySpec",
    "Link",
    "Lpm",
    "Match",
    "Member",
    "Meter",
    "MeterRates",
    "NoProgramError",
    "NotFoundError",
    "OutOfRangeError",
    "PacketError",
    "ParamSpec",
    "Port",
    "PortStats",
    "Program",
    "ProgramError",
    "Range",
    "Register",
    "Replica",
    "ReplicaLists",
    "Switch",
    "SwitchError",
    "SwitchStats",
    "Table",
    "TableFullError",
    "TableSpec",
    "Ternary",
    "TraceRecord",
    "UdpPort",
    "UnsupportedError",
    "ValueSet",
]
