"""Puts a run's plan in place of the network's own, and takes it back.

The loan is kept on disk, so that it can be ended even if the run was killed outright. Whoever
lends or restores holds the network's claim, and the lock of its plan.
"""

from pydantic import BaseModel

from olaf.network.state import NetworkFolder
from olaf_controller.plan_file import PlanFile
from olaf_core.files import replacing
from olaf_core.plan import Plan


class _Loan(BaseModel, frozen=True):
    own: Plan
    lent: Plan


def lend(folder: NetworkFolder, plan: Plan) -> None:
    loan = _Loan(own=own_plan(folder), lent=plan)
    with replacing(folder.loan) as draft:
        draft.write_text(loan.model_dump_json(indent=2, exclude_none=True) + "\n")
    PlanFile(folder.plan).save(plan)


def restore(folder: NetworkFolder) -> None:
    if folder.loan.exists():
        PlanFile(folder.plan).save(own_plan(folder))
        folder.loan.unlink()


def own_plan(folder: NetworkFolder) -> Plan:
    """A run's flags end with it, but each key of the queue that `olaf ctl` changed stays."""
    current = Plan.load(folder.plan)
    if not folder.loan.exists():
        return current
    loan = _Loan.model_validate_json(folder.loan.read_bytes())
    lent, own = dict(loan.lent.experiment.queue), loan.own.experiment
    changed = {key: value for key, value in current.experiment.queue if value != lent[key]}
    experiment = own.model_copy(update={"queue": own.queue.model_copy(update=changed)})
    return loan.own.model_copy(update={"experiment": experiment})
