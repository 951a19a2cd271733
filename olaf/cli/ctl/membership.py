"""`olaf ctl add` and `olaf ctl remove`."""

import re
from ipaddress import IPv4Address
from typing import TYPE_CHECKING, Annotated

import typer

from olaf.cli.ctl.change import carry_out
from olaf.cli.ctl.target import Run, load_plan
from olaf.cli.options import JobName, Json
from olaf_core.errors import InputError

if TYPE_CHECKING:
    from olaf_controller.survey import WorkerSurvey
    from olaf_core.plan import JobPlan, Plan
    from olaf_core.sites import Address
    from olaf_core.status import Member

add = typer.Typer(
    help="Admit a cluster or a worker.",
    epilog="Example: olaf ctl add cluster 3",
    no_args_is_help=True,
)
remove = typer.Typer(
    help="Keep a cluster or a worker out, until it is added again.",
    epilog="Example: olaf ctl remove worker 2",
    no_args_is_help=True,
)
Number = Annotated[int, typer.Argument(metavar="N", help="Its number in the job, from 1.")]
_NO_MAC = "00:00:00:00:00:00"


@add.command("cluster", epilog="Example: olaf ctl add cluster 3")
def add_cluster(
    number: Number, job: JobName = None, run: Run = None, as_json: Json = False
) -> None:
    """Add the job's next cluster, for workers to join, or let a removed one back in."""
    from olaf_controller import changes

    carry_out(run, lambda plan: changes.add_cluster(plan, plan.job(job), number), as_json)


@remove.command("cluster", epilog="Example: olaf ctl remove cluster 2")
def remove_cluster(
    number: Number, job: JobName = None, run: Run = None, as_json: Json = False
) -> None:
    """Keep out a cluster and all its workers. Its waiting segments still leave."""
    from olaf_controller import changes

    carry_out(run, lambda plan: changes.remove_cluster(plan, plan.job(job), number), as_json)


@add.command("worker", epilog="Example: olaf ctl add worker 900 --address 10.0.0.9:5000")
def add_worker(
    number: Number,
    address: Annotated[
        str | None, typer.Option(metavar="IP:PORT", help="Where a new worker sends from.")
    ] = None,
    cluster: Annotated[int, typer.Option(metavar="N", help="A new worker's cluster.")] = 1,
    switch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its switch, if not its cluster's.")
    ] = None,
    port: Annotated[int, typer.Option(metavar="N", help="Its port on that switch.")] = 2,
    mac: Annotated[str, typer.Option(help="Its MAC address, on interfaces.")] = _NO_MAC,
    job: JobName = None,
    run: Run = None,
    as_json: Json = False,
) -> None:
    """Let a removed worker back in, or admit a new one by its address.

    A worker that joins the server, as `olaf role worker` does, is admitted without this.
    """
    from olaf_controller import changes
    from olaf_core.status import Member

    plan = load_plan(run)
    chosen = plan.job(job)
    if address is None:
        worker = _known_worker(plan, chosen, number, "a new one needs --address")
        if (chosen.number, worker.cluster) in plan.removed_clusters:
            raise InputError(f"its cluster is removed; run `olaf ctl add cluster {worker.cluster}`")
        return carry_out(run, lambda p: changes.readmit_worker(p, chosen.number, number), as_json)
    switch = switch or plan.further_worker(job, cluster).switch
    plan.uplink(switch)  # Refuses an unknown name, with a suggestion.
    place = {"switch_id": plan.switch_id(switch), "port": port, "address": _address(address, mac)}
    member = Member.model_validate(
        {"job": chosen.number, "cluster": cluster, "number": number, **place}
    )
    _check_newcomer(plan, chosen, member)
    return carry_out(run, lambda latest: changes.add_worker(latest, member), as_json)


@remove.command("worker", epilog="Example: olaf ctl remove worker 2")
def remove_worker(
    number: Number, job: JobName = None, run: Run = None, as_json: Json = False
) -> None:
    """Keep a worker out, though it asks to join. Its process goes on, and is not heard."""
    from olaf_controller import changes

    plan = load_plan(run)
    chosen = plan.job(job)
    _known_worker(plan, chosen, number, "`olaf ctl status` lists them")
    carry_out(run, lambda latest: changes.remove_worker(latest, chosen.number, number), as_json)


def _workers(plan: "Plan", job: "JobPlan") -> list["WorkerSurvey"]:
    import asyncio

    from olaf_controller.survey import survey

    return asyncio.run(survey(plan)).jobs[job.settings.label].workers


def _known_worker(plan: "Plan", job: "JobPlan", number: int, advice: str) -> "WorkerSurvey":
    for worker in _workers(plan, job):
        if worker.number == number:
            return worker
    raise InputError(f"{job.settings.label} has no worker {number}; {advice}")


def _check_newcomer(plan: "Plan", job: "JobPlan", new: "Member") -> None:
    from olaf_core.experiment.job import MAX_WORKERS
    from olaf_core.program import LOOP_PORT
    from olaf_core.sites import UPLINK_PORT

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


def _address(text: str, mac: str) -> "Address":
    from olaf_core.sites import Address

    if not re.fullmatch(r"([0-9a-f]{2}:){5}[0-9a-f]{2}", mac.lower()):
        raise InputError(f"--mac {mac}: write it like 02:00:00:00:00:09")
    ip, _, udp_port = text.rpartition(":")
    try:
        if 0 < int(udp_port) <= 0xFFFF:
            return Address(ip=str(IPv4Address(ip)), udp_port=int(udp_port), mac=mac.lower())
    except ValueError:
        pass
    raise InputError(f"--address {text}: write an IPv4 address and a port, like 10.0.0.9:5000")
