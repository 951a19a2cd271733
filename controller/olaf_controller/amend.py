"""Makes an operator's change: in the plan's file first, so that it lasts, then on every switch."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from pydantic import BaseModel, computed_field

from olaf_controller.connection import Connection
from olaf_controller.errors import NotPrimaryError, RefusedError, SwitchUnreachableError
from olaf_controller.install import install
from olaf_controller.members import Rosters, fetch_rosters, wanted_members
from olaf_controller.plan_file import PlanFile
from olaf_controller.schema import check_program
from olaf_core.errors import RunError
from olaf_core.plan import Plan
from olaf_core.program import Program

_TAKEOVERS_BORNE = 4


class SwitchChange(BaseModel, frozen=True):
    program_loaded: bool = False
    updates: int = 0
    error: str | None = None
    """Why it could not be reached. A controller installs it when it is back."""


class Amendment(BaseModel, frozen=True):
    plan_changed: bool
    switches: dict[str, SwitchChange]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def changed(self) -> bool:
        return self.plan_changed or any(switch.updates for switch in self.switches.values())


async def amend(file: PlanFile, change: Callable[[Plan], Plan]) -> Amendment:
    """If no switch answers, or one refuses the change, the plan stays as it was."""
    with file.locked():
        old = file.current()
        # Through JSON, so that it compares as it will once it has been saved.
        new = Plan.model_validate_json(change(old).model_dump_json(exclude_none=True))
        check_program(new)
        await _expect_a_switch(new)
        if new == old:
            return Amendment(plan_changed=False, switches=await _install_all(old))
        file.save(new)
        try:
            return Amendment(plan_changed=True, switches=await _install_all(new))
        except RefusedError as error:
            file.save(old)
            with suppress(RunError):
                await _install_all(old)
            raise RefusedError(f"{error}. The plan is as it was") from None


async def _expect_a_switch(plan: Plan) -> None:
    for site in plan.sites.switches.values():
        with suppress(SwitchUnreachableError):
            async with Connection(site.grpc, Program.at(plan.program)) as switch:
                await switch.runs_program()
                return
    addresses = ", ".join(site.grpc for site in plan.sites.switches.values())
    raise SwitchUnreachableError(f"no switch answers at {addresses}; is the network running?")


async def _install_all(plan: Plan) -> dict[str, SwitchChange]:
    rosters, changes = await fetch_rosters(plan), {}
    for name, site in plan.sites.switches.items():
        try:
            async with Connection(site.grpc, Program.at(plan.program)) as switch:
                changes[name] = await _persist(switch, plan, name, rosters)
        except SwitchUnreachableError as error:
            changes[name] = SwitchChange(error=str(error))
    return changes


async def _persist(switch: Connection, plan: Plan, name: str, rosters: Rosters) -> SwitchChange:
    for attempt in range(_TAKEOVERS_BORNE):
        with suppress(NotPrimaryError):
            return await _install(switch, plan, name, rosters)
        await asyncio.sleep(0.1 * 2**attempt)
    return await _install(switch, plan, name, rosters)


async def _install(switch: Connection, plan: Plan, name: str, rosters: Rosters) -> SwitchChange:
    async with switch.turn():
        loaded = await switch.load_program()
        members = await wanted_members(switch, plan, name, rosters)
        updates = await install(switch, plan, name, members)
    return SwitchChange(program_loaded=loaded, updates=updates)
