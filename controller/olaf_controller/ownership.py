"""Whether the switch at a plan's address is that plan's, since runs reuse addresses."""

import asyncio

import finsy as fy

from olaf_controller.connection import Connection
from olaf_controller.entries import RUN_MARK, run_mark
from olaf_controller.errors import NoProgramError, OtherRunError
from olaf_controller.members import run_of_server
from olaf_core.plan import Plan


async def serves_another_run(switch: Connection, plan: Plan) -> bool:
    """A switch that no run has marked is anyone's."""
    try:
        found = await switch.read_metadata()
    except NoProgramError:
        return False
    return any(mark.startswith(RUN_MARK) and mark != run_mark(plan) for mark in found)


async def has_lost_its_mark(switch: Connection, plan: Plan) -> bool:
    """Of a switch that runs the plan's program, which makes this far cheaper to ask."""
    entries = await switch.read([fy.P4TableEntry("interfaces")])
    return run_mark(plan) not in {e.metadata for e in entries if isinstance(e, fy.P4TableEntry)}


async def is_left_over(switch: Connection, plan: Plan, *, had_the_switch: bool) -> bool:
    """Whether this plan's controller has outlived its run, and another run has the switch.

    The server at the plan's address decides. Without one, whoever came later keeps the switch.
    """
    if not await serves_another_run(switch, plan):
        return False
    current = await asyncio.to_thread(run_of_server, plan.sites.servers[0].grpc)
    return current != plan.run_id if current else had_the_switch


async def check_ownership(switch: Connection, plan: Plan) -> None:
    if await serves_another_run(switch, plan):
        raise OtherRunError(
            f"the switch at {switch.address} is installed for another run; "
            "give --run that run's folder, or take the switch over with `olaf ctl install`"
        )
