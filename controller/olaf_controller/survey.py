"""How a network stands against its plan. It only reads, so it disturbs no one."""

import asyncio
import logging
from contextlib import closing
from typing import Literal

from pydantic import BaseModel

from olaf_controller.connection import Connection
from olaf_controller.entries import planned_members
from olaf_controller.errors import SwitchUnreachableError, TlsMismatchError
from olaf_controller.install import read_default, read_epoch, updates_due
from olaf_controller.members import Rosters, fetch_rosters, read_members
from olaf_controller.ownership import serves_another_run
from olaf_core.plan import JobPlan, Plan
from olaf_core.program import Program
from olaf_core.server_api import ServerClient, ServerUnreachableError
from olaf_core.status import Member, ServerStatus

_State = Literal["admitted", "not admitted", "removed", "shut out", "unknown"]
log = logging.getLogger(__name__)


class SwitchSurvey(BaseModel, frozen=True):
    """The settings are those that the switch holds, if it runs the plan's program."""

    address: str
    state: Literal["in step", "out of step", "not loaded", "another run's", "unreachable"]
    updates_due: int | None = None
    epoch: int | None = None
    mode: str | None = None
    combine: str | None = None
    """`replace` or `merge`, if `olaf` does only that."""
    capacity: int | None = None
    min_window: int | None = None
    max_window: int | None = None


class ClusterSurvey(BaseModel, frozen=True):
    number: int
    removed: bool
    threshold: float | Literal["off"]
    quota: int | None


class WorkerSurvey(BaseModel, frozen=True):
    number: int
    cluster: int | None
    address: str | None
    state: _State


class JobSurvey(BaseModel, frozen=True):
    server: str
    version: int | None
    """None, like `env_steps`, while the server does not answer."""
    env_steps: int | None
    clusters: list[ClusterSurvey]
    workers: list[WorkerSurvey]


class Survey(BaseModel, frozen=True):
    switches: dict[str, SwitchSurvey]
    jobs: dict[str, JobSurvey]


async def survey(plan: Plan) -> Survey:
    rosters = await fetch_rosters(plan)
    switches, admitted = {}, []
    others: _State = "not admitted"
    for name, site in plan.sites.switches.items():
        try:
            async with Connection(site.grpc, Program.at(plan.program)) as switch:
                switches[name] = await _switch(switch, plan, name, rosters)
                if switches[name].state in ("in step", "out of step"):
                    admitted += await read_members(switch, plan.switch_id(name))
        except SwitchUnreachableError as error:
            switches[name] = SwitchSurvey(address=site.grpc, state="unreachable")
            others = "unknown"
            if isinstance(error, TlsMismatchError):
                log.warning("%s", error)
    jobs = {
        job.settings.label: await asyncio.to_thread(_job, plan, job, rosters, admitted, others)
        for job in plan.jobs
    }
    return Survey(switches=switches, jobs=jobs)


def server_status(job: JobPlan) -> ServerStatus | None:
    with closing(ServerClient(job.site.grpc)) as server:
        try:
            return server.status()
        except ServerUnreachableError:
            return None


async def _switch(switch: Connection, plan: Plan, name: str, rosters: Rosters) -> SwitchSurvey:
    if await serves_another_run(switch, plan):
        return SwitchSurvey(address=switch.address, state="another run's")
    if not await switch.runs_program():
        return SwitchSurvey(address=switch.address, state="not loaded")
    due = await updates_due(switch, plan, name, rosters)
    (action, _), (_, limits) = [await read_default(switch, table) for table in ("mode", "limits")]
    mode, _, combine = action.removeprefix("use_").partition("_")
    return SwitchSurvey(
        address=switch.address,
        state="out of step" if due else "in step",
        updates_due=due,
        epoch=await read_epoch(switch),
        mode=mode,
        combine=combine or None,
        capacity=limits.get("capacity"),
        min_window=limits.get("min_window"),
        max_window=limits.get("max_window"),
    )


def _job(
    plan: Plan, job: JobPlan, rosters: Rosters, admitted: list[Member], others: _State
) -> JobSurvey:
    status, threshold = server_status(job), plan.experiment.queue.threshold
    return JobSurvey(
        server=job.site.grpc,
        version=status.version if status else None,
        env_steps=status.env_steps if status else None,
        clusters=[
            ClusterSurvey(
                number=number,
                removed=(job.number, number) in plan.removed_clusters,
                threshold=threshold if cluster.threshold is None else cluster.threshold,
                quota=cluster.quota,
            )
            for number, cluster in enumerate(job.settings.clusters, 1)
        ],
        workers=_workers(plan, job.number, rosters.get(job.number, []), admitted, others),
    )


def _workers(
    plan: Plan, job: int, roster: list[Member], admitted: list[Member], others: _State
) -> list[WorkerSurvey]:
    """`others` is the state of those that no switch was seen to admit."""
    everyone = (*planned_members(plan), *admitted, *roster)
    members = {m.number: m for m in everyone if m.job == job and m.number}
    clusters = {worker.number: worker.cluster for worker in plan.workers if worker.job == job}
    clusters |= {number: member.cluster for number, member in members.items()}
    addresses = {n: f"{m.address.ip}:{m.address.udp_port}" for n, m in members.items()}
    removed = {number for of_job, number in plan.removed_workers if of_job == job}
    removed |= {n for n, cluster in clusters.items() if (job, cluster) in plan.removed_clusters}
    states: dict[int, _State] = {n: "shut out" for n, m in members.items() if m.is_shut_out}
    states |= dict.fromkeys(removed, "removed")
    states |= {member.number: "admitted" for member in admitted if member.job == job}
    return [
        WorkerSurvey(
            number=n,
            cluster=clusters.get(n),
            address=addresses.get(n),
            state=states.get(n, others),
        )
        for n in sorted({*clusters, *removed})
    ]
