"""The controller as a process: installs every switch, and admits workers as they join."""

import asyncio
import logging
from contextlib import suppress
from threading import Event

import finsy as fy

from olaf_controller.entries import planned_members
from olaf_controller.install import connect, install, read_epoch
from olaf_core.plan import Plan
from olaf_core.program import Program
from olaf_core.server_api import ServerClient, ServerUnreachableError
from olaf_core.status import Member

_POLL_S = 0.2
log = logging.getLogger(__name__)


class Rosters:
    """The last roster heard from each server, so that one that restarts costs no admissions."""

    def __init__(self, plan: Plan) -> None:
        self._servers = [ServerClient(site.grpc) for site in plan.sites.servers]
        self._planned = planned_members(plan)
        self._joined: dict[tuple[int, int], Member] = {}

    @property
    def members(self) -> list[Member]:
        return [*self._planned, *self._joined.values()]

    async def follow(self) -> None:
        while True:
            for server in self._servers:
                with suppress(ServerUnreachableError):
                    for member in await asyncio.to_thread(server.roster):
                        self._joined[member.job, member.number] = member
            await asyncio.sleep(_POLL_S)


async def keep_in_step(plan: Plan, name: str, rosters: Rosters) -> None:
    """Outlasts the switch: one that comes back is loaded and installed again."""
    address = plan.sites.switches[name].grpc
    while True:
        try:
            async with connect(address, Program.at(plan.program)) as switch:
                installed = None
                while switch.is_up:
                    if (members := rosters.members) != installed or not await read_epoch(switch):
                        updates = await install(switch, plan, name, members)
                        log.info("%s: %d updates written", name, updates)
                        installed = members
                    await asyncio.sleep(_POLL_S)
        except fy.P4ClientError as error:
            if error.code != fy.GRPCStatusCode.UNAVAILABLE:
                raise
            await asyncio.sleep(_POLL_S)


def run_controller(plan: Plan, stop: Event) -> None:
    async def control() -> None:
        rosters = Rosters(plan)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(rosters.follow())]
            tasks += [
                group.create_task(keep_in_step(plan, s, rosters)) for s in plan.sites.switches
            ]
            while not stop.is_set():
                await asyncio.sleep(_POLL_S / 4)
            for task in tasks:
                task.cancel()

    asyncio.run(control())
