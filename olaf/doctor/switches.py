"""Checks that each switch answers, runs the plan's program, and has been installed."""

import asyncio

from olaf.doctor.findings import Finding, fail, ok
from olaf_controller.connection import Connection
from olaf_controller.errors import SwitchUnreachableError, TlsMismatchError
from olaf_controller.install import read_epoch
from olaf_core.plan import Plan
from olaf_core.program import Program

_INSTALL = "start the controller, or run `olaf ctl install`"


def check_switches(plan: Plan) -> list[Finding]:
    async def every_switch() -> list[Finding]:
        return await asyncio.gather(*(_check(plan, name) for name in plan.sites.switches))

    return asyncio.run(every_switch())


async def _check(plan: Plan, name: str) -> Finding:
    address = plan.sites.switches[name].grpc
    try:
        async with Connection(address, Program.at(plan.program)) as switch:
            if not await switch.runs_program():
                return fail("switch", name, f"{name} is blank, or runs another program", _INSTALL)
            if not await read_epoch(switch):
                detail = f"{name} has the program, but its tables are blank"
                return fail("switch", name, detail, _INSTALL)
    except TlsMismatchError:
        detail = f"{name} listens at {address}, but the TLS handshake fails"
        return fail("switch", name, detail, "give the doctor the run's OLAF_TLS_ settings")
    except SwitchUnreachableError:
        return fail(
            "switch",
            name,
            f"{name} does not answer P4Runtime at {address}",
            "start it, or run the doctor on its host; a run that has ended has no switch",
        )
    return ok("switch", f"{name} runs the program, and its tables are installed", name)
