"""The controller as a process: installs every switch, and admits workers as they join."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from threading import Event

from olaf_controller.connection import Connection
from olaf_controller.errors import NotPrimaryError, RefusedError, SwitchUnreachableError
from olaf_controller.install import install, read_epoch
from olaf_controller.members import Rosters, fetch_rosters
from olaf_controller.plan_file import PlanFile
from olaf_core.errors import InputError
from olaf_core.plan import Plan
from olaf_core.program import Program

_POLL_S = 0.2
_REFUSED_PAUSE_S = 1.0
log = logging.getLogger(__name__)


def run_controller(plan: Path, stop: Event) -> None:
    """Follows the plan's file as it changes.

    Raises InputError if a switch cannot take its first plan. Any later fault is logged and retried.
    """
    asyncio.run(Controller(PlanFile(plan).current).run(stop))


class Controller:
    def __init__(self, current_plan: Callable[[], Plan]) -> None:
        self._current_plan = current_plan
        self._rosters: Rosters = {}
        self._installed: set[str] = set()

    async def run(self, stop: Event) -> None:
        tasks = {"": asyncio.create_task(self._follow_rosters())}
        try:
            while not stop.is_set():
                for name in self._current_plan().sites.switches.keys() - tasks.keys():
                    tasks[name] = asyncio.create_task(self._keep_in_step(name))
                await asyncio.sleep(_POLL_S / 4)
                for name in [name for name, task in tasks.items() if task.done()]:
                    tasks.pop(name).result()
        finally:
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)

    async def _follow_rosters(self) -> None:
        while True:
            self._rosters = await fetch_rosters(self._current_plan())
            await asyncio.sleep(_POLL_S)

    async def _keep_in_step(self, name: str) -> None:
        """Outlasts the switch: one that comes back is loaded and installed again."""
        last_fault = ""
        while name in (plan := self._current_plan()).sites.switches:
            try:
                address, program = plan.sites.switches[name].grpc, Program.at(plan.program)
                async with Connection(address, program) as switch:
                    await self._follow(switch, plan, name)
            except (SwitchUnreachableError, NotPrimaryError, RefusedError, InputError) as fault:
                is_lasting = isinstance(fault, RefusedError | InputError)
                # Only the second time: a switch that dies in mid-call can look like a refusal.
                if is_lasting and str(fault) == last_fault and name not in self._installed:
                    raise InputError(f"{name}: {fault}") from None
                if str(fault) != last_fault:
                    log.warning("%s: %s", name, fault)
                last_fault = str(fault)
                await asyncio.sleep(_REFUSED_PAUSE_S if is_lasting else _POLL_S)

    async def _follow(self, switch: Connection, plan: Plan, name: str) -> None:
        """Until the plan changes."""
        rosters, epoch = None, 0
        while self._current_plan() == plan:
            if self._rosters != rosters or not epoch or await read_epoch(switch) != epoch:
                rosters = self._rosters
                await self._bring_in_step(switch, plan, name, rosters)
                epoch = await read_epoch(switch)
            await asyncio.sleep(_POLL_S)

    async def _bring_in_step(
        self, switch: Connection, plan: Plan, name: str, rosters: Rosters
    ) -> None:
        change = await install(switch, plan, name, rosters, lambda: self._current_plan() == plan)
        if change.program_loaded:
            log.info("%s: program loaded", name)
        if change.updates:
            log.info("%s: %d updates written", name, change.updates)
        self._installed.add(name)
