"""The controller as a process: installs every switch, and admits workers as they join."""

import asyncio
import logging
import time
from collections.abc import Callable
from pathlib import Path
from threading import Event

from olaf_controller.connection import Connection
from olaf_controller.errors import (
    NotPrimaryError,
    OtherRunError,
    RefusedError,
    SwitchUnreachableError,
)
from olaf_controller.install import change_epoch, install, read_epoch
from olaf_controller.members import Rosters, fetch_rosters
from olaf_controller.ownership import has_lost_its_mark, is_left_over
from olaf_controller.plan_file import PlanFile
from olaf_controller.stuck import CreditWatch, read_credits
from olaf_core import health
from olaf_core.errors import InputError
from olaf_core.plan import Plan
from olaf_core.program import Program

_POLL_S = 0.2
_FIRST_PAUSE_S = 0.01
_INSPECT_EVERY_S = 0.5
_REFUSED_PAUSE_S = 1.0
_PASSING = (SwitchUnreachableError, NotPrimaryError, OtherRunError)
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
        self._installed: dict[str, str] = {}  # The run for which each switch last was.

    async def run(self, stop: Event) -> None:
        tasks = {"": asyncio.create_task(self._follow_rosters())}
        try:
            while not stop.is_set():
                for name in self._current_plan().sites.switches.keys() - tasks.keys():
                    tasks[name] = asyncio.create_task(self._keep_in_step(name))
                with health.working("the controller's loop", 60):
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
        last_fault, pause_s = "", _FIRST_PAUSE_S
        while name in (plan := self._current_plan()).sites.switches:
            try:
                address, program = plan.sites.switches[name].grpc, Program.at(plan.program)
                async with Connection(address, program) as switch:
                    await self._follow(switch, plan, name)
            except (*_PASSING, RefusedError, InputError) as fault:
                is_lasting = isinstance(fault, RefusedError | InputError)
                # Only the second time: a switch that dies in mid-call can look like a refusal.
                if is_lasting and str(fault) == last_fault and name not in self._installed:
                    raise InputError(f"{name}: {fault}") from None
                if str(fault) != last_fault:
                    log.warning("%s: %s", name, fault)
                last_fault = str(fault)
                await asyncio.sleep(_REFUSED_PAUSE_S if is_lasting else pause_s)
                pause_s = min(1.5 * pause_s, _POLL_S)

    async def _follow(self, switch: Connection, plan: Plan, name: str) -> None:
        """Until the plan changes."""
        rosters, epoch, credits_ = None, 0, CreditWatch(plan, name)
        inspect_at_s = time.monotonic() + _INSPECT_EVERY_S
        while self._current_plan() == plan:
            if self._rosters != rosters or not epoch or await read_epoch(switch) != epoch:
                rosters = self._rosters
                await self._bring_in_step(switch, plan, name, rosters)
                epoch = await read_epoch(switch)
            elif (now_s := time.monotonic()) >= inspect_at_s:
                inspect_at_s = now_s + _INSPECT_EVERY_S
                if await has_lost_its_mark(switch, plan):
                    epoch = 0
                elif later := credits_.next_epoch(epoch, await read_credits(switch), now_s):
                    log.warning("%s: its next hop credits nothing, so it gets a new epoch", name)
                    await change_epoch(switch, plan, name, epoch := later)
            await asyncio.sleep(_POLL_S)

    async def _bring_in_step(
        self, switch: Connection, plan: Plan, name: str, rosters: Rosters
    ) -> None:
        had_the_switch = self._installed.get(name) == plan.run_id
        if await is_left_over(switch, plan, had_the_switch=had_the_switch):
            raise OtherRunError("another run has this switch now, so it is left alone")
        change = await install(switch, plan, name, rosters, lambda: self._current_plan() == plan)
        if change.program_loaded:
            log.info("%s: program loaded", name)
        if change.updates:
            log.info("%s: %d updates written", name, change.updates)
        self._installed[name] = plan.run_id
