"""Reads a BMv2 JSON file, and describes the objects in it that a control plane can name."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from olaf_switch.entries import Action, Entry, Exact, Lpm, Match, Range, Ternary
from olaf_switch.errors import ProgramError, UnsupportedError

Json: TypeAlias = Any

VALID_FIELD = "$valid$"
_MAX_WIDTH = 1 << 17
_MATCH_KINDS = ("exact", "lpm", "ternary", "optional", "range")


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Report JSON of the wrong shape as a fault of the program, and say where it is."""
    try:
        yield
    except KeyError as error:
        raise ProgramError(f"{what} lacks, or names an unknown, {error}") from error
    except (AttributeError, IndexError, RecursionError, TypeError, ValueError) as error:
        raise ProgramError(f"{what} is malformed: {error}") from error


@dataclass(frozen=True)
class FieldSpec:
    name: str
    width: int
    """In bits. For a varbit, the most that it holds."""
    signed: bool = False
    saturating: bool = False
    is_varbit: bool = False


@dataclass(frozen=True)
class ParamSpec:
    name: str
    width: int


@dataclass(frozen=True)
class ActionSpec:
    id: int
    name: str
    params: tuple[ParamSpec, ...]


@dataclass(frozen=True)
class KeySpec:
    name: str
    kind: str
    """exact, lpm, ternary, optional or range."""
    width: int


@dataclass(frozen=True)
class TableSpec:
    name: str
    size: int
    keys: tuple[KeySpec, ...]
    actions: dict[str, ActionSpec]
    default: Action | None
    const_default: bool
    const_entries: bool
    has_counters: bool
    meter: str | None
    profile: str | None
    entries: tuple[Entry, ...] = ()

    @property
    def is_action_call(self) -> bool:
        """p4c wraps each statement and direct call in a table that can do only one thing."""
        return not self.keys and self.const_default and self.default is not None

    @property
    def has_priority(self) -> bool:
        return any(key.kind in ("ternary", "optional", "range") for key in self.keys)


@dataclass(frozen=True)
class ArraySpec:
    """A register, counter or meter array, or a value set."""

    name: str
    size: int
    width: int = 0


@dataclass(frozen=True)
class ProfileSpec:
    name: str
    size: int
    has_selector: bool
    actions: dict[str, ActionSpec]


class Program:
    """Each dictionary is keyed by the objects' full names."""

    def __init__(self, program_json: bytes) -> None:
        with reading("the program's JSON"):
            self.json: Json = json.loads(program_json)
            _check_architecture(self.json)
            types = {raw["name"]: _fields(raw) for raw in self.json["header_types"]}
            self.headers = {raw["name"]: types[raw["header_type"]] for raw in self.json["headers"]}
            self.actions = {raw["id"]: _action(raw) for raw in self.json["actions"]}
            self.registers = self._arrays("register_arrays", "size", "bitwidth")
            self.counters = self._arrays("counter_arrays", "size")
            self.meters = self._arrays("meter_arrays", "size")
            self.value_sets = self._arrays("parse_vsets", "max_size", "compressed_bitwidth")
            self.tables = {raw["name"]: self._table(raw) for raw in self.in_pipelines("tables")}
            self.profiles = {
                raw["name"]: self._profile(raw) for raw in self.in_pipelines("action_profiles")
            }

    def section(self, name: str) -> list[Json]:
        return list(self.json.get(name) or ())

    def named(self, section: str, name: str) -> Json:
        return {raw["name"]: raw for raw in self.section(section)}[name]

    def in_pipelines(self, section: str) -> list[Json]:
        return [raw for pipeline in self.json["pipelines"] for raw in pipeline.get(section, ())]

    def field(self, header: str, name: str) -> FieldSpec:
        fields = self.headers[header]
        return FieldSpec(name, 1) if name == VALID_FIELD else fields[name]

    def _arrays(self, section: str, size: str, width: str | None = None) -> dict[str, ArraySpec]:
        return {
            raw["name"]: ArraySpec(
                raw["name"], _count(raw[size]), _width(raw[width]) if width else 0
            )
            for raw in self.section(section)
            if not raw.get("is_direct")
        }

    def _table(self, raw: Json) -> TableSpec:
        with reading(f"table {raw['name']}"):
            default = raw.get("default_entry") or {}
            actions = [self.actions[action_id] for action_id in raw["action_ids"]]
            spec = TableSpec(
                name=raw["name"],
                size=_count(raw["max_size"]),
                keys=tuple(self._key(key) for key in raw["key"]),
                actions={action.name: action for action in actions},
                default=self._call(default) if default else None,
                const_default=bool(default.get("action_const")),
                const_entries=bool(raw.get("entries")),
                has_counters=bool(raw.get("with_counters")),
                meter=raw.get("direct_meters"),
                profile=raw.get("action_profile"),
            )
            return replace(spec, entries=self._entries(spec, raw.get("entries") or []))

    def _key(self, raw: Json) -> KeySpec:
        kind = raw["match_type"]
        if kind not in _MATCH_KINDS:
            raise UnsupportedError(f"the match kind {kind}")
        width = self.field(*raw["target"]).width
        if kind == "range" and width > 64:
            raise UnsupportedError("range keys wider than 64 bits")
        return KeySpec(raw.get("name") or ".".join(raw["target"]), kind, width)

    def _call(self, raw: Json) -> Action:
        args = tuple(int(datum, 16) for datum in raw.get("action_data", ()))
        return Action(self.actions[raw["action_id"]].name, args)

    def _entries(self, table: TableSpec, raws: list[Json]) -> tuple[Entry, ...]:
        """In the JSON the lowest priority wins, and here the highest."""
        ordered = sorted(raws, key=lambda raw: raw.get("priority", 0))
        return tuple(
            Entry(
                tuple(_match(*pair) for pair in zip(table.keys, raw["match_key"], strict=True)),
                self._call(raw["action_entry"]),
                len(ordered) - index if table.has_priority else 0,
            )
            for index, raw in enumerate(ordered)
        )

    def _profile(self, raw: Json) -> ProfileSpec:
        users = [table for table in self.tables.values() if table.profile == raw["name"]]
        actions = {name: spec for table in users for name, spec in table.actions.items()}
        return ProfileSpec(raw["name"], _count(raw["max_size"]), "selector" in raw, actions)


def _check_architecture(document: Json) -> None:
    if not isinstance(document, dict) or "pipelines" not in document:
        raise ProgramError("this is not a BMv2 JSON file: compile the program with p4c-bm2-ss")
    if all(header["name"] != "standard_metadata" for header in document["headers"]):
        raise UnsupportedError("architectures other than v1model")
    for instance in document.get("extern_instances") or ():
        raise UnsupportedError(f"the extern {instance['type']}")


def _count(value: Json) -> int:
    if not isinstance(value, int) or not 0 <= value < 1 << 32:
        raise ValueError(f"{value!r} is not a size")
    return value


def _width(value: Json) -> int:
    if _count(value) > _MAX_WIDTH:
        raise UnsupportedError(f"values wider than {_MAX_WIDTH} bits")
    return int(value)


def _fields(raw: Json) -> dict[str, FieldSpec]:
    with reading(f"header type {raw['name']}"):
        fixed_bits = sum(_width(width) for _, width, *_ in raw["fields"] if width != "*")
        return {
            name: FieldSpec(name, _width(raw["max_length"] * 8 - fixed_bits), is_varbit=True)
            if width == "*"
            else FieldSpec(name, width, *map(bool, flags))
            for name, width, *flags in raw["fields"]
        }


def _action(raw: Json) -> ActionSpec:
    params = (ParamSpec(param["name"], _width(param["bitwidth"])) for param in raw["runtime_data"])
    return ActionSpec(raw["id"], raw["name"], tuple(params))


def _match(key: KeySpec, raw: Json) -> Match:
    def number(name: str) -> int:
        return int(raw[name], 16) % (1 << key.width)

    match raw["match_type"]:
        case "exact":
            return Exact(number("key"))
        case "lpm":
            return Lpm(number("key"), raw["prefix_length"])
        case "range":
            return Range(number("start"), number("end"))
        case _:
            return Ternary(number("key"), number("mask"))
