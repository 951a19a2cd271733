"""A program's P4Info: whether it has what the controller needs, and entries in its terms."""

from collections.abc import Iterable
from functools import lru_cache

import finsy as fy
from finsy.p4entity import decode_entity
from finsy.proto import p4r
from google.protobuf.text_format import ParseError

from olaf_controller.entries import Entry, planned_members, switch_entries
from olaf_core.errors import InputError
from olaf_core.experiment.schema import MAX_JOBS
from olaf_core.plan import Plan
from olaf_core.program import Program

_NEEDED_COUNTERS = ("received", "appended", "merged", "departed")
_ADVICE = "keep the tables, actions and counters of p4src/olaf.p4"


def schema_of(program: Program) -> fy.P4Schema:
    """Of the files as they are now, so a recompiled program is a new one."""
    stamps = (program.json.stat().st_mtime_ns, program.p4info.stat().st_mtime_ns)
    return _parse(program, stamps)


@lru_cache(maxsize=4)
def _parse(program: Program, _stamps: tuple[int, int]) -> fy.P4Schema:
    try:
        return fy.P4Schema(program.p4info, program.json.read_bytes())
    except (ParseError, ValueError) as error:
        raise InputError(
            f"{program.p4info} is not a P4Info ({error}); `olaf compile` writes one"
        ) from None


def job_counters(schema: fy.P4Schema) -> dict[int, str]:
    """The counters that have a cell for each job, a user's own included, by id."""
    return {c.id: c.alias for c in schema.counters if c.size == MAX_JOBS + 1}


def check_program(plan: Plan) -> None:
    """Raises InputError unless the plan can be installed on its program. Needs no switch."""
    schema = schema_of(Program.at(plan.program))
    for name in plan.sites.switches:
        for entry in switch_entries(plan, name, planned_members(plan), epoch=1):
            encode(entry, schema)
    if missing := [c for c in _NEEDED_COUNTERS if c not in job_counters(schema).values()]:
        raise InputError(f"the program has no counter '{missing[0]}' for each job; {_ADVICE}")


def encode(entry: Entry, schema: fy.P4Schema) -> p4r.Entity:
    if not isinstance(entry, fy.P4TableEntry):
        return entry.encode(schema)
    if schema.tables.get(entry.table_id) is None:
        raise InputError(f"the program has no table '{entry.table_id}'; {_ADVICE}")
    try:
        return entry.encode(schema)
    except ValueError as error:
        raise InputError(
            f"the program's table '{entry.table_id}' cannot take its entries ({error}); {_ADVICE}"
        ) from None


def decode(entities: Iterable[p4r.Entity], schema: fy.P4Schema) -> list[Entry]:
    return [decode_entity(entity, schema) for entity in entities]


def describe(update: p4r.Update, schema: fy.P4Schema) -> str:
    """Such as `insert clusters[job=0x1 cluster=0x2]`."""
    (entry,) = decode([update.entity], schema)
    if isinstance(entry, fy.P4TableEntry):
        key = "default" if entry.is_default_action else entry.match_str(schema)
        subject = f"{entry.table_id}[{key}]"
    elif isinstance(entry, fy.P4MulticastGroupEntry):
        subject = f"multicast group {entry.multicast_group_id}"
    else:
        subject = f"clone session {entry.session_id}"
    return f"{p4r.Update.Type.Name(update.type).lower()} {subject}"
