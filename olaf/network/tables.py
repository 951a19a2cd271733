"""Readies a network's switches over P4Runtime, so that nobody has to wait for its controller."""

import asyncio

from olaf_controller.connection import Connection
from olaf_controller.counters import reset_counters
from olaf_controller.install import install
from olaf_controller.members import Rosters
from olaf_core.plan import Plan
from olaf_core.program import Program


def install_afresh(plan: Plan) -> None:
    """Installs the plan, and starts the counters over. Raises ConnectionError if it is early."""

    async def every_switch() -> None:
        await asyncio.gather(*(_ready(plan, name) for name in plan.sites.switches))

    asyncio.run(every_switch())


async def _ready(plan: Plan, name: str) -> None:
    nobody_joined: Rosters = {job.number: [] for job in plan.jobs}  # An earlier run's are dropped.
    async with Connection(plan.sites.switches[name].grpc, Program.at(plan.program)) as switch:
        await install(switch, plan, name, nobody_joined)
        await reset_counters(switch)
