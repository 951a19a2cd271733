"""`olaf role`: one role of a plan, in this process. Launchers start these."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from olaf.cli.options import JobName
from olaf.launch.tether import stop_event

app = typer.Typer(
    help="Start one role of a plan, until Ctrl-C.",
    epilog="Example: olaf role worker runs/cartpole/plan.json --cluster 1",
    no_args_is_help=True,
)
PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="A plan.json.")]
_WORKER_NICENESS = 5


@app.callback()
def log_with_times() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("olaf_controller").setLevel(logging.INFO)


@app.command(epilog="Example: olaf role switch plan.json --name s1")
def switch(plan: PlanFile, name: Annotated[str, typer.Option(help="Which switch.")] = "s1") -> None:
    """An embedded switch on UDP sockets, with its bottleneck link."""
    from olaf.launch.embedded import run_switch
    from olaf_core.plan import Plan

    run_switch(Plan.load(plan), name, stop_event())


@app.command(epilog="Example: olaf role controller plan.json")
def controller(plan: PlanFile) -> None:
    """Installs the switches, and admits workers as they join."""
    from olaf_controller.role import run_controller
    from olaf_core.plan import Plan

    run_controller(Plan.load(plan), stop_event())


@app.command(epilog="Example: olaf role server plan.json")
def server(plan: PlanFile, job: JobName = None) -> None:
    """A job's parameter server. Its checkpoints lie beside the plan."""
    from olaf.run_folder import RunFolder
    from olaf_core.plan import Plan
    from olaf_ps.role import run_server

    loaded, folder = Plan.load(plan), RunFolder(plan.parent)
    chosen = loaded.job(job)
    if not folder.last_checkpoint(chosen.settings).exists():
        from olaf.preparation import ensure_checkpoint
        from olaf_workers.learning import initial_model

        first = initial_model(chosen.settings, loaded.experiment.seed)
        ensure_checkpoint(folder, chosen.settings, first)
    run_server(chosen, folder.last_checkpoint(chosen.settings), stop_event())


@app.command(epilog="Example: olaf role worker plan.json --cluster 1")
def worker(
    plan: PlanFile,
    job: JobName = None,
    number: Annotated[int | None, typer.Option(help="Be this one of the plan's workers.")] = None,
    cluster: Annotated[int, typer.Option(help="Or join this cluster as a further one.")] = 1,
) -> None:
    """A PPO worker."""
    from olaf_core.plan import Plan
    from olaf_workers.role import run_worker

    loaded = Plan.load(plan)
    chosen = loaded.further_worker(job, cluster) if number is None else loaded.worker(job, number)
    os.nice(_WORKER_NICENESS)  # Workers are always busy; a switch or server must not wait for them.
    run_worker(loaded, chosen, stop_event())
