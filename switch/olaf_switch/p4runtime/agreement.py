"""Checks that a P4Info describes the program that comes with it."""

from collections.abc import Iterable, Mapping, Sequence

from finsy.proto import p4i

from olaf_switch.errors import ProgramError, UnsupportedError
from olaf_switch.p4runtime.schema import Schema
from olaf_switch.program import ArraySpec, KeySpec, ParamSpec, ProfileSpec, Program, TableSpec

_Sized = p4i.Counter | p4i.Meter | p4i.Register | p4i.ValueSet | p4i.ActionProfile


def check_agreement(schema: Schema, program: Program) -> None:
    """Keys and arguments go by position, so a stale P4Info would write the wrong ones."""
    for table in schema.tables:
        _check_key(table, program.tables[table.preamble.name])
        _check_actions(schema, table, program.tables[table.preamble.name])
    _check_sizes("counter", schema.counters, program.counters)
    _check_sizes("meter", schema.meters, program.meters)
    _check_sizes("register", schema.registers, program.registers)
    _check_sizes("value set", schema.value_sets, program.value_sets)
    _check_sizes("action profile", schema.action_profiles, program.profiles)


def _check_key(table: p4i.Table, spec: TableSpec) -> None:
    for field in table.match_fields:
        if field.other_match_type:
            raise UnsupportedError(f"the match kind {field.other_match_type}")
    kind_of = p4i.MatchField.MatchType.Name
    declared = [_stored_kind(kind_of(field.match_type)) for field in table.match_fields]
    same_kinds = declared == [_stored_kind(key.kind) for key in spec.keys]
    same_key = same_kinds and _same_fields(table.match_fields, spec.keys)
    _require(same_key, f"table {spec.name} has another key")


def _stored_kind(kind: str) -> str:
    """p4c writes an optional match into the JSON as a ternary one."""
    return kind.lower().replace("optional", "ternary")


def _check_actions(schema: Schema, table: p4i.Table, spec: TableSpec) -> None:
    known = {action.preamble.id: action for action in schema.actions}
    for action in (known[ref.id] for ref in table.action_refs if ref.id in known):
        name = action.preamble.name
        _require(name in spec.actions, f"table {spec.name} has no action {name}")
        same_params = _same_fields(action.params, spec.actions[name].params)
        _require(same_params, f"action {name} has other parameters")


def _same_fields(
    declared: Sequence[p4i.MatchField | p4i.Action.Param], compiled: Sequence[KeySpec | ParamSpec]
) -> bool:
    """A named type, or `error`, may show the controller another width than it has, or none."""
    return len(declared) == len(compiled) and all(
        info.name == spec.name and (info.bitwidth in (0, spec.width) or info.HasField("type_name"))
        for info, spec in zip(declared, compiled, strict=True)
    )


def _check_sizes(
    kind: str, infos: Iterable[_Sized], specs: Mapping[str, ArraySpec | ProfileSpec]
) -> None:
    for info in infos:
        name = info.preamble.name
        _require(info.size == specs[name].size, f"{kind} {name} has another size")


def _require(holds: bool, difference: str) -> None:
    if not holds:
        raise ProgramError(
            f"the P4Info does not match the program: {difference}; take both from one run of p4c"
        )
