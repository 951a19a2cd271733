"""Readies a network's switches over P4Runtime, so that nobody has to wait for its controller."""

import asyncio
from contextlib import closing

from finsy.proto import p4r

from olaf_controller.counters import CounterReader, with_sums
from olaf_controller.entries import planned_members
from olaf_controller.errors import NotPrimaryError
from olaf_controller.install import connect, install
from olaf_controller.schema import job_counters, schema_of
from olaf_core.plan import Plan
from olaf_core.program import Program

_TURNS = 5


def install_afresh(plan: Plan) -> None:
    """Installs the plan, and starts the counters over. Raises ConnectionError if it is early."""

    async def every_switch() -> None:
        await asyncio.gather(*(_with_turns(plan, name) for name in plan.sites.switches))

    asyncio.run(every_switch())


async def _with_turns(plan: Plan, name: str) -> None:
    """The controller sees the same new plan, and may take the switch over meanwhile."""
    for _ in range(_TURNS - 1):
        try:
            return await _ready(plan, name)
        except NotPrimaryError:
            continue
    return await _ready(plan, name)


async def _ready(plan: Plan, name: str) -> None:
    address, program = plan.sites.switches[name].grpc, Program.at(plan.program)
    async with connect(address, program) as switch:
        await install(switch, plan, name, planned_members(plan))
        await switch.write(await asyncio.to_thread(_counter_resets, address, program))


def _counter_resets(address: str, program: Program) -> list[p4r.Update]:
    """Segments that still wait count as received and appended, so that the counters add up."""
    ids = {name: id_ for id_, name in job_counters(schema_of(program)).items()}
    with closing(CounterReader(address, program)) as reader:
        by_job = reader.by_job()
    updates = []
    for job, counts in by_job.items():
        kept = dict.fromkeys(("received", "appended"), with_sums(counts)["waiting"])
        updates += [
            _set_counter(ids[name], job, kept.get(name, 0)) for name, n in counts.items() if n
        ]
    return updates


def _set_counter(counter_id: int, index: int, packets: int) -> p4r.Update:
    entry = p4r.CounterEntry(
        counter_id=counter_id,
        index=p4r.Index(index=index),
        data=p4r.CounterData(packet_count=packets),
    )
    return p4r.Update(type=p4r.Update.MODIFY, entity=p4r.Entity(counter_entry=entry))
