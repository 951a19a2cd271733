"""Checks that a P4Info describes the program that comes with it."""

from collections.abc import Iterable, Mapping

from finsy.proto import p4i

from olaf_switch.errors import ProgramError, UnsupportedError
from olaf_switch.p4runtime.schema import Schema
from olaf_switch.program import ArraySpec, ProfileSpec, Program, TableSpec

_Sized = p4i.Counter | p4i.Meter | p4i.Register | p4i.ValueSet | p4i.ActionProfile


def check_agreement(schema: Schema, program: Program) -> None:
    """Keys and arguments go by position, so a stale P4Info would write the wrong ones."""
    for table in schema.tables:
        name = table.preamble.name
        _require(name in program.tables, f"the program has no table {name}")
        _check_key(table, program.tables[name])
        _check_actions(schema, table, program.tables[name])
    _check_sizes("counter", schema.counters, program.counters)
    _check_sizes("meter", schema.meters, program.meters)
    _check_sizes("register", schema.registers, program.registers)
    _check_sizes("value set", schema.value_sets, program.value_sets)
    _check_sizes("action profile", schema.action_profiles, program.profiles)


def _check_key(table: p4i.Table, spec: TableSpec) -> None:
    for field in table.match_fields:
        if field.other_match_type:
            raise UnsupportedError(f"the match kind {field.other_match_type}")
        if not field.bitwidth:
            raise UnsupportedError(f"translated types, such as that of {field.name}")
    kind_of = p4i.MatchField.MatchType.Name
    declared = [(_stored_kind(kind_of(f.match_type)), f.bitwidth) for f in table.match_fields]
    compiled = [(_stored_kind(key.kind), key.width) for key in spec.keys]
    _require(declared == compiled, f"table {spec.name} has another key")


def _stored_kind(kind: str) -> str:
    """p4c writes an optional match into the JSON as a ternary one."""
    return kind.lower().replace("optional", "ternary")


def _check_actions(schema: Schema, table: p4i.Table, spec: TableSpec) -> None:
    known = {action.preamble.id: action for action in schema.actions}
    for reference in table.action_refs:
        _require(reference.id in known, f"the P4Info has no action with id {reference.id}")
        name, params = known[reference.id].preamble.name, known[reference.id].params
        _require(name in spec.actions, f"table {spec.name} has no action {name}")
        declared = [(param.name, param.bitwidth) for param in params]
        compiled = [(param.name, param.width) for param in spec.actions[name].params]
        _require(declared == compiled, f"action {name} has other parameters")


def _check_sizes(
    kind: str, infos: Iterable[_Sized], specs: Mapping[str, ArraySpec | ProfileSpec]
) -> None:
    for info in infos:
        name = info.preamble.name
        _require(name in specs, f"the program has no {kind} {name}")
        _require(info.size == specs[name].size, f"{kind} {name} has another size")


def _require(holds: bool, difference: str) -> None:
    if not holds:
        raise ProgramError(
            f"the P4Info does not match the program: {difference}; take both from one run of p4c"
        )
