"""Whether the switch at a plan's address is that plan's, since runs reuse addresses."""

from olaf_controller.connection import Connection
from olaf_controller.entries import RUN_MARK, run_mark
from olaf_controller.errors import NoProgramError, OtherRunError
from olaf_core.plan import Plan


async def serves_another_run(switch: Connection, plan: Plan) -> bool:
    """A switch that no run has marked is anyone's."""
    try:
        found = await switch.read_metadata()
    except NoProgramError:
        return False
    return any(mark.startswith(RUN_MARK) and mark != run_mark(plan) for mark in found)


async def check_ownership(switch: Connection, plan: Plan) -> None:
    if await serves_another_run(switch, plan):
        raise OtherRunError(
            f"the switch at {switch.address} is installed for another run; "
            "give --run that run's folder, or take the switch over with `olaf ctl install`"
        )
