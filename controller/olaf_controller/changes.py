"""An operator's changes, each a pure function from a plan to a plan."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from olaf_core.errors import InputError, suggest
from olaf_core.experiment import Experiment
from olaf_core.experiment.files import Table, validate
from olaf_core.experiment.queue import QueueSettings
from olaf_core.model import ModelShape
from olaf_core.plan import JobPlan, Plan, make_plan
from olaf_core.status import Member

AUTO = "auto"
_CLUSTER_KEYS = ("threshold", "quota")


def set_queue(plan: Plan, settings: Mapping[str, str]) -> Plan:
    """Values are text, as in an experiment file. `auto` puts a key back to its default."""
    if "quota" in settings:
        raise InputError("a quota is a cluster's; add --cluster")
    _check_keys(settings, list(QueueSettings.model_fields))
    return _edited(plan, lambda table: _assign(table["queue"], settings))


def set_cluster(plan: Plan, job: JobPlan, cluster: int, settings: Mapping[str, str]) -> Plan:
    _check_cluster(job, cluster)
    if shared := [
        key for key in settings if key in QueueSettings.model_fields.keys() - _CLUSTER_KEYS
    ]:
        raise InputError(f"{shared[0]} is the whole queue's; leave --cluster out")
    _check_keys(settings, _CLUSTER_KEYS)
    return _edited(plan, lambda table: _assign(_clusters(table, job)[cluster - 1], settings))


def add_cluster(plan: Plan, job: JobPlan, cluster: int) -> Plan:
    """Lets a removed cluster back in, or appends one with no workers, for workers to join."""
    if cluster == len(job.settings.clusters) + 1:
        return _edited(plan, lambda table: _clusters(table, job).append({"workers": 0}))
    _check_cluster(job, cluster)
    return _with(plan, removed_clusters={*plan.removed_clusters} - {(job.number, cluster)})


def remove_cluster(plan: Plan, job: JobPlan, cluster: int) -> Plan:
    _check_cluster(job, cluster)
    return _with(plan, removed_clusters={*plan.removed_clusters, (job.number, cluster)})


def add_worker(plan: Plan, member: Member) -> Plan:
    """One at a known address, which is then admitted without joining."""
    _check_cluster(plan.jobs[member.job - 1], member.cluster)
    others = [m for m in plan.added_workers if (m.job, m.number) != (member.job, member.number)]
    added = sorted([*others, member], key=lambda m: (m.job, m.number))
    plan = plan.model_copy(update={"added_workers": tuple(added)})
    return readmit_worker(plan, member.job, member.number)


def readmit_worker(plan: Plan, job: int, worker: int) -> Plan:
    return _with(plan, removed_workers={*plan.removed_workers} - {(job, worker)})


def remove_worker(plan: Plan, job: int, worker: int) -> Plan:
    return _with(plan, removed_workers={*plan.removed_workers, (job, worker)})


def replace_experiment(plan: Plan, experiment: Experiment, shapes: Sequence[ModelShape]) -> Plan:
    """The experiment is the whole desired state, so added and removed workers are forgotten."""
    if len(experiment.jobs) != len(plan.sites.servers):
        raise InputError(
            f"the file has {len(experiment.jobs)} jobs, and the network has servers for "
            f"{len(plan.sites.servers)}; start a network from this file"
        )
    built, asked = (e.topology.model_dump(mode="json") for e in (plan.experiment, experiment))
    if key := next((key for key in built if built[key] != asked[key]), None):
        raise InputError(
            f"the file's topology.{key} is not the running network's, which tables cannot change; "
            "make them agree, or start a network from this file"
        )
    return make_plan(experiment, list(shapes), plan.sites, plan.program, plan.run_id)


def replace_program(plan: Plan, program: Path) -> Plan:
    return plan.model_copy(update={"program": program})


def _edited(plan: Plan, edit: Callable[[Table], None]) -> Plan:
    table = plan.experiment.model_dump(mode="json", exclude_none=True)
    edit(table)
    experiment = validate(table, "cannot change that")
    make_plan(experiment, list(plan.shapes), plan.sites)  # Refuses what the program cannot hold.
    return plan.model_copy(update={"experiment": experiment})


def _with(plan: Plan, **removed: set[tuple[int, int]]) -> Plan:
    return plan.model_copy(update={name: tuple(sorted(set_)) for name, set_ in removed.items()})


def _assign(table: Table, settings: Mapping[str, str]) -> None:
    for key, text in settings.items():
        table[key] = text
        if text.lower() == AUTO:
            del table[key]


def _clusters(table: Table, job: JobPlan) -> list[Table]:
    clusters: list[Table] = table["jobs"][job.number - 1]["clusters"]
    return clusters


def _check_keys(settings: Mapping[str, str], known: Sequence[str]) -> None:
    for key in settings:
        if key not in known:
            raise InputError(f"unknown key '{key}'; {suggest(key, known)}")


def _check_cluster(job: JobPlan, cluster: int) -> None:
    if not 1 <= cluster <= (count := len(job.settings.clusters)):
        raise InputError(
            f"{job.settings.label} has clusters 1 to {count}, and no cluster {cluster}"
        )
