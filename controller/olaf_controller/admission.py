"""Which workers an operator may add or remove, by the plan and by who is there now."""

import asyncio

from olaf_controller.survey import WorkerSurvey, survey
from olaf_core.errors import InputError
from olaf_core.experiment.job import MAX_WORKERS
from olaf_core.plan import JobPlan, Plan
from olaf_core.program import LOOP_PORT
from olaf_core.sites import UPLINK_PORT
from olaf_core.status import Member


def check_newcomer(plan: Plan, job: JobPlan, new: Member) -> None:
    """Only a worker that an operator added may be moved to another address."""
    if not 1 <= new.number <= MAX_WORKERS:
        raise InputError(f"workers are numbered from 1 to {MAX_WORKERS}, not {new.number}")
    if not UPLINK_PORT < new.port < LOOP_PORT:
        raise InputError(f"--port {new.port}: workers hang on {UPLINK_PORT + 1} to {LOOP_PORT - 1}")
    may_move = any((m.job, m.number) == (new.job, new.number) for m in plan.added_workers)
    for worker in _workers(plan, job):
        if worker.number == new.number and not may_move:
            raise InputError(f"there is a worker {new.number}; choose another number")
        if worker.number != new.number and worker.address == "{}:{}".format(*new.address.socket):
            raise InputError(
                f"{worker.address} is worker {worker.number}'s; give another --address"
            )


def check_readmission(plan: Plan, job: JobPlan, number: int) -> None:
    worker = _known_worker(plan, job, number, "a new one needs --address")
    if (job.number, worker.cluster) in plan.removed_clusters:
        raise InputError(f"its cluster is removed; run `olaf ctl add cluster {worker.cluster}`")


def check_removal(plan: Plan, job: JobPlan, number: int) -> None:
    _known_worker(plan, job, number, "`olaf ctl status` lists them")


def _known_worker(plan: Plan, job: JobPlan, number: int, advice: str) -> WorkerSurvey:
    for worker in _workers(plan, job):
        if worker.number == number:
            return worker
    raise InputError(f"{job.settings.label} has no worker {number}; {advice}")


def _workers(plan: Plan, job: JobPlan) -> list[WorkerSurvey]:
    return asyncio.run(survey(plan)).jobs[job.settings.label].workers
