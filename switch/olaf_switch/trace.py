"""Turns a traced program's events into one record for each pass of a packet."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from olaf_switch.compiler.state import StateLayout
from olaf_switch.native.memory import read_bytes
from olaf_switch.program import Json, Program
from olaf_switch.runtime.events import Event, EventKind, EventLog, Outcome, format_id
from olaf_switch.runtime.packet import Fault, InstanceType

_CAPACITY_EVENTS = 1 << 20
_OUTCOME_DETAILS = {
    Outcome.UNICAST: "port",
    Outcome.TRANSMIT: "port",
    Outcome.MULTICAST: "group",
    Outcome.CLONE: "session",
}

Step = dict[str, Any]
RawEvent = tuple[int, int, int, int]


@dataclass(frozen=True)
class TraceRecord:
    """One pass through the parser and ingress, or through egress and the deparser."""

    packet: int
    """Counts the frames that came in. Clones and further passes keep their ancestor's number."""
    control: str
    port: int
    instance_type: str
    time_us: int
    steps: list[Step] = field(default_factory=list)
    """In order. The first key of each says what it is: state, table, outcome and so on."""

    def as_json(self) -> dict[str, Any]:
        return dict(vars(self))  # `asdict` copies every step, which a live trace cannot afford.

    def __str__(self) -> str:
        title = f"packet {self.packet}: {self.control}, port {self.port}, {self.instance_type}"
        lines = (", ".join(f"{key} {value}" for key, value in step.items()) for step in self.steps)
        return "\n  ".join([title, *lines])


class Tracer:
    def __init__(self, program: Program, layout: StateLayout) -> None:
        self.log = EventLog.allocate()
        self.log.events = self._events = Event.allocate(_CAPACITY_EVENTS)
        self.log.capacity = _CAPACITY_EVENTS
        self._states = [raw["name"] for raw in program.named("parsers", "parser")["parse_states"]]
        self._errors = {code: name for name, code in program.section("errors")}
        self._tables = list(program.tables.values())
        self._actions = {code: name for name, code in layout.action_codes.items()}
        self._conditions = [
            (raw.get("source_info") or {}).get("source_fragment", raw["name"])
            for raw in program.in_pipelines("conditionals")
        ]
        self._formats = {format_id(text): text for text in _strings(program.json)}

    def take_events(self) -> list[RawEvent]:
        """Empties the log. The caller holds the lock."""
        count, self.log.count = self.log.count, 0
        data = read_bytes(self._events, min(count, _CAPACITY_EVENTS) * Event.SIZE)
        lost = [(EventKind.LOST, count - _CAPACITY_EVENTS, 0, 0)] * (count > _CAPACITY_EVENTS)
        return [*struct.iter_unpack("4q", data), *lost]

    def decode(self, events: list[RawEvent]) -> list[TraceRecord]:
        records: list[TraceRecord] = []
        limbs: list[int] = []
        packet = 0
        for kind, first, second, third in events:
            if kind == EventKind.ARRIVAL:
                packet = first
            elif kind in (EventKind.INGRESS, EventKind.EGRESS):
                control, instance = EventKind(kind).name.lower(), InstanceType(second).name.lower()
                records.append(TraceRecord(packet, control, first, instance, third))
            elif kind == EventKind.ARGUMENT:
                limbs.append(first)
                if not second:
                    _fill_in(records[-1].steps[-1], limbs)
                    limbs = []
            elif records:
                records[-1].steps.append(self._step(kind, first, second, third))
        return records

    def _step(self, kind: int, first: int, second: int, third: int) -> Step:
        match kind:
            case EventKind.STATE:
                return {"state": self._states[first]}
            case EventKind.PARSER_ERROR:
                return {"parser_error": self._errors.get(first, first)}
            case EventKind.TABLE:
                table, action = self._tables[first], {"action": self._actions.get(third)}
                is_call = table.is_action_call
                return action if is_call else {"table": table.name, "hit": bool(second), **action}
            case EventKind.CONDITION:
                return {"condition": self._conditions[first], "holds": bool(second)}
            case EventKind.MESSAGE:
                return {"message": self._formats[first]}
            case EventKind.LOST:
                return {"lost_events": first}
            case _ if first == Outcome.FAULT:
                return {"outcome": "fault", "fault": Fault(second).name.lower()}
            case _:
                detail = _OUTCOME_DETAILS.get(Outcome(first))
                return {"outcome": Outcome(first).name.lower()} | (
                    {detail: second} if detail else {}
                )


def _fill_in(message: Step, limbs: list[int]) -> None:
    *lower, value = limbs
    for limb in reversed(lower):
        value = value << 64 | limb % (1 << 64)
    message["message"] = message["message"].replace("{}", str(value), 1)


def _strings(node: Json) -> Iterator[str]:
    match node:
        case {"type": "string", "value": str(text)}:
            yield text
        case dict() | list():
            for child in node.values() if isinstance(node, dict) else node:
                yield from _strings(child)
