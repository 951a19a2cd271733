"""Makes an operator's change: in the plan's file first, so that it lasts, then on every switch."""

from collections.abc import Callable
from contextlib import suppress

from pydantic import BaseModel, computed_field

from olaf_controller.connection import Connection
from olaf_controller.errors import RefusedError, SwitchUnreachableError
from olaf_controller.install import SwitchChange, install
from olaf_controller.members import fetch_rosters
from olaf_controller.ownership import check_ownership
from olaf_controller.plan_file import PlanFile
from olaf_controller.schema import check_program
from olaf_core.errors import RunError
from olaf_core.plan import Plan
from olaf_core.program import Program


class Amendment(BaseModel, frozen=True):
    plan_changed: bool
    switches: dict[str, SwitchChange]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def changed(self) -> bool:
        return self.plan_changed or any(switch.updates for switch in self.switches.values())


async def amend(
    file: PlanFile, change: Callable[[Plan], Plan], *, take_over: bool = False
) -> Amendment:
    """If no switch answers, or one refuses the change, the plan stays as it was.

    So it does if a switch is another run's, unless that is to be taken over.
    """
    with file.locked():
        old = file.current()
        # Through JSON, so that it compares as it will once it has been saved.
        new = Plan.model_validate_json(change(old).model_dump_json(exclude_none=True))
        check_program(new)
        await _expect_a_switch(new, take_over)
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


async def _expect_a_switch(plan: Plan, take_over: bool) -> None:
    """Asks them all before any is changed."""
    addresses, answered = [site.grpc for site in plan.sites.switches.values()], False
    for address in addresses:
        with suppress(SwitchUnreachableError):
            async with Connection(address, Program.at(plan.program)) as switch:
                await (switch.runs_program() if take_over else check_ownership(switch, plan))
                answered = True
    if not answered:
        raise SwitchUnreachableError(
            f"no switch answers at {', '.join(addresses)}; is the network running?"
        )


async def _install_all(plan: Plan) -> dict[str, SwitchChange]:
    rosters, changes = await fetch_rosters(plan), {}
    for name, site in plan.sites.switches.items():
        try:
            async with Connection(site.grpc, Program.at(plan.program)) as switch:
                changes[name] = await install(switch, plan, name, rosters)
        except SwitchUnreachableError as error:
            changes[name] = SwitchChange(error=str(error))
    return changes
