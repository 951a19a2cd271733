"""Brings a switch to what its plan says, writing only what differs."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

import finsy as fy
from finsy.proto import p4r
from pydantic import BaseModel

from olaf_controller.connection import Connection
from olaf_controller.entries import (
    KEYED_TABLES,
    KEYLESS_TABLES,
    Entry,
    identity,
    is_ours,
    switch_entries,
)
from olaf_controller.members import Rosters, wanted_members
from olaf_controller.schema import encode
from olaf_core.plan import Plan
from olaf_core.program import Program
from olaf_core.wire.serial import new_epoch


class SwitchChange(BaseModel, frozen=True):
    program_loaded: bool = False
    updates: int = 0
    error: str | None = None
    """Why it could not be reached. A controller installs it when it is back."""


@asynccontextmanager
async def connect(address: str, program: Program) -> AsyncIterator[Connection]:
    """A turn as primary. Entering loads the program, unless the switch already runs it."""
    async with Connection(address, program) as switch, switch.turn():
        await switch.load_program()
        yield switch


async def install(
    switch: Connection,
    plan: Plan,
    name: str,
    rosters: Rosters,
    is_current: Callable[[], bool] = lambda: True,
) -> SwitchChange:
    """Loads the program if need be, and writes the entries, whichever run had the switch before.

    It takes a turn only if there is something to write, since a turn may unseat a shell.
    """

    async def write() -> SwitchChange:
        if not is_current():
            return SwitchChange()  # A newer plan had the turn before, and must not be undone.
        loaded = await switch.load_program()
        updates = await reconcile(switch, await _wanted_entries(switch, plan, name, rosters))
        return SwitchChange(program_loaded=loaded, updates=updates)

    if await switch.runs_program() and not await updates_due(switch, plan, name, rosters):
        return SwitchChange()
    return await switch.as_primary(write)


async def change_epoch(switch: Connection, plan: Plan, name: str, epoch: int) -> None:
    entity = encode(identity(plan, name, epoch), switch.schema)
    update = p4r.Update(type=p4r.Update.MODIFY, entity=entity)
    await switch.as_primary(lambda: switch.write([update]))


async def updates_due(switch: Connection, plan: Plan, name: str, rosters: Rosters) -> int:
    """How many updates `install` would write."""
    return len(await differences(switch, await _wanted_entries(switch, plan, name, rosters)))


async def _wanted_entries(
    switch: Connection, plan: Plan, name: str, rosters: Rosters
) -> list[Entry]:
    """A blank switch gets a new epoch."""
    epoch = await read_epoch(switch) or new_epoch()
    return switch_entries(plan, name, await wanted_members(switch, plan, name, rosters), epoch)


async def read_epoch(switch: Connection) -> int:
    return (await read_default(switch, "identity"))[1].get("epoch", 0)


async def read_default(switch: Connection, table: str) -> tuple[str, dict[str, int]]:
    """The action of a table with no key, and its arguments."""
    for entry in await switch.read([fy.P4TableEntry(table, is_default_action=True)]):
        if isinstance(entry, fy.P4TableEntry) and isinstance(entry.action, fy.P4TableAction):
            return entry.action.name, entry.action.args
    return "", {}


async def reconcile(switch: Connection, entries: Iterable[Entry]) -> int:
    updates = await differences(switch, entries)
    await switch.write(updates)
    return len(updates)


async def differences(switch: Connection, entries: Iterable[Entry]) -> list[p4r.Update]:
    """The updates that leave exactly these entries in OLAF's tables. Other tables are not read."""
    wanted = _by_key(switch.schema, entries)
    present = _by_key(switch.schema, filter(is_ours, await switch.read(_patterns(switch.schema))))
    deletions = [
        p4r.Update(type=p4r.Update.DELETE, entity=entity)
        for key, entity in present.items()
        if key not in wanted and not entity.table_entry.is_const
    ]
    writes = [
        p4r.Update(type=p4r.Update.MODIFY if key in present else p4r.Update.INSERT, entity=entity)
        for key, entity in wanted.items()
        if present.get(key) != entity
    ]
    return deletions + writes


def _patterns(schema: fy.P4Schema) -> list[Entry]:
    """A program may lack a table for which its plan has no entries."""
    return [
        *(fy.P4TableEntry(table) for table in KEYED_TABLES if schema.tables.get(table)),
        *(fy.P4TableEntry(table, is_default_action=True) for table in KEYLESS_TABLES),
        fy.P4MulticastGroupEntry(),
        fy.P4CloneSessionEntry(),
    ]


def _by_key(schema: fy.P4Schema, entries: Iterable[Entry]) -> dict[object, p4r.Entity]:
    """Encoded with their lists in one order, since targets return them in any."""
    encoded: dict[object, p4r.Entity] = {}
    for entry in entries:
        entity = encode(entry, schema)
        if isinstance(entry, fy.P4TableEntry):
            table = entity.table_entry
            table.match.sort(key=lambda field: field.field_id)
            table.action.action.params.sort(key=lambda param: param.param_id)
            key: object = table.table_id, *(field.SerializeToString() for field in table.match)
        else:
            engine = entity.packet_replication_engine_entry
            is_group = isinstance(entry, fy.P4MulticastGroupEntry)
            copies = engine.multicast_group_entry if is_group else engine.clone_session_entry
            copies.replicas.sort(key=lambda replica: replica.instance)
            key = (
                is_group,
                engine.multicast_group_entry.multicast_group_id,
                engine.clone_session_entry.session_id,
            )
        encoded[key] = entity
    return encoded
