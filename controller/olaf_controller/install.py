"""Brings a switch to what its plan says, writing only what differs."""

from collections.abc import Iterable

import finsy as fy
from finsy.proto import p4r

from olaf_controller.entries import Entry, switch_entries
from olaf_core.plan import Plan
from olaf_core.program import Program
from olaf_core.status import Member
from olaf_core.wire.serial import new_epoch

_KEYLESS_TABLES = ("identity", "limits", "mode", "feedback_settings")


def connect(address: str, program: Program) -> fy.Switch:
    """Use with `async with`. Entering loads the program, unless the switch already runs it."""
    return fy.Switch(address, address, fy.SwitchOptions(p4info=program.p4info, p4blob=program.json))


async def install(switch: fy.Switch, plan: Plan, name: str, members: Iterable[Member]) -> int:
    """Returns the number of updates that it took. A blank switch gets a new epoch."""
    epoch = await read_epoch(switch) or new_epoch()
    return await reconcile(switch, switch_entries(plan, name, members, epoch))


async def read(switch: fy.Switch, patterns: list[Entry]) -> list[Entry]:
    # finsy's overloads declare a coroutine where it has an async generator.
    return [entry async for entry in switch.read(patterns)]  # type: ignore[attr-defined]


async def read_epoch(switch: fy.Switch) -> int:
    for entry in await read(switch, [fy.P4TableEntry("identity", is_default_action=True)]):
        if isinstance(entry, fy.P4TableEntry) and isinstance(entry.action, fy.P4TableAction):
            return int(entry.action.args["epoch"])
    return 0


async def reconcile(switch: fy.Switch, entries: Iterable[Entry]) -> int:
    everything: list[Entry] = [
        fy.P4TableEntry(),
        fy.P4MulticastGroupEntry(),
        fy.P4CloneSessionEntry(),
    ]
    everything += [fy.P4TableEntry(table, is_default_action=True) for table in _KEYLESS_TABLES]
    present = _by_key(switch, await read(switch, everything))
    wanted = _by_key(switch, entries)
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
    await switch.write(deletions + writes)
    return len(deletions) + len(writes)


def _by_key(switch: fy.Switch, entries: Iterable[Entry]) -> dict[object, p4r.Entity]:
    """Encoded with their lists in one order, since targets return them in any."""
    encoded: dict[object, p4r.Entity] = {}
    for entry in entries:
        entity = entry.encode(switch.p4info)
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
