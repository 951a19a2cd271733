"""A P4Info, indexed by the ids that requests use."""

from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from finsy.proto import p4i
from google.protobuf import json_format, message, text_format

from olaf_switch.errors import InvalidArgumentError, NotFoundError
from olaf_switch.program import Program


class _Named(Protocol):
    @property
    def preamble(self) -> p4i.Preamble: ...


_Info = TypeVar("_Info", bound=_Named)


class Catalogue(Generic[_Info]):
    """The P4Info objects of one kind.

    p4c lists some that it later optimises away, so those not in `compiled` are left out.
    """

    def __init__(self, kind: str, objects: Iterable[_Info], compiled: Container[str]) -> None:
        self._kind = kind
        self._by_id = {info.preamble.id: info for info in objects if info.preamble.name in compiled}
        self._by_name = {info.preamble.name: info for info in self}

    def __iter__(self) -> Iterator[_Info]:
        return iter(self._by_id.values())

    def __getitem__(self, object_id: int) -> _Info:
        if object_id == 0:
            raise InvalidArgumentError(f"the {self._kind} id is not set")
        if object_id not in self._by_id:
            raise NotFoundError(f"the program has no {self._kind} with id {object_id}")
        return self._by_id[object_id]

    def named(self, name: str) -> _Info:
        if name not in self._by_name:
            raise NotFoundError(f"the P4Info has no {self._kind} named {name}")
        return self._by_name[name]

    def select(self, object_id: int) -> list[_Info]:
        """What a read asks for: one object, or all of them for id 0."""
        return [self[object_id]] if object_id else list(self)


class Schema:
    """Everything that a program shows to its controller."""

    def __init__(self, p4info: p4i.P4Info, program: Program) -> None:
        action_names = {action.name for action in program.actions.values()}
        self.tables = Catalogue("table", p4info.tables, program.tables)
        self.actions = Catalogue("action", p4info.actions, action_names)
        self.action_profiles = Catalogue("action profile", p4info.action_profiles, program.profiles)
        self.counters = Catalogue("counter", p4info.counters, program.counters)
        self.meters = Catalogue("meter", p4info.meters, program.meters)
        self.registers = Catalogue("register", p4info.registers, program.registers)
        self.value_sets = Catalogue("value set", p4info.value_sets, program.value_sets)
        self.controller_headers = {
            header.preamble.name: header for header in p4info.controller_packet_metadata
        }


def read_p4info(path: Path) -> p4i.P4Info:
    """Read a P4Info file, whose suffix gives its format, as it does for p4c."""
    p4info = p4i.P4Info()
    try:
        if path.suffix == ".bin":
            p4info.ParseFromString(path.read_bytes())
        elif path.suffix == ".json":
            json_format.Parse(path.read_text("utf-8-sig"), p4info)
        else:
            text_format.Parse(path.read_text("utf-8-sig"), p4info)
    except (message.DecodeError, json_format.Error, text_format.Error, UnicodeError) as error:
        cause = str(error).splitlines()[0][:120]
        raise InvalidArgumentError(f"{path} is not a P4Info file: {cause}") from error
    return p4info
