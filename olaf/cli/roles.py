"""`olaf role`: one role of a plan, in this process. Launchers start these, and so may you."""

import logging
import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from olaf.cli.options import JobName, Json
from olaf.launch.tether import stop_event
from olaf_core.errors import InputError, JobFinishedError

app = typer.Typer(
    help="Start one role of a plan, until Ctrl-C.",
    epilog="Example: olaf role worker runs/cartpole/plan.json --cluster 1",
    no_args_is_help=True,
)
PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="As `olaf plan` writes it.")]
_WORKER_NICENESS = 5
log = logging.getLogger(__name__)


@app.callback()
def log_with_times() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    for package in ("olaf", "olaf_controller", "olaf_ps", "olaf_workers"):
        logging.getLogger(package).setLevel(logging.INFO)


@app.command(epilog="Example: olaf role switch plan.json --name s1")
def switch(
    plan: PlanFile,
    name: Annotated[str, typer.Option(help="Which switch.")] = "s1",
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each packet's steps as JSON Lines.")
    ] = None,
) -> None:
    """An embedded switch on UDP sockets, with its bottleneck link."""
    from olaf.launch.embedded import run_switch
    from olaf_core.plan import Plan
    from olaf_switch import SwitchError

    try:
        run_switch(Plan.load(plan), name, stop_event(), trace)
    except (OSError, SwitchError) as error:
        if trace and getattr(error, "filename", None) == str(trace):
            raise InputError(f"cannot write {trace}; check the path") from None
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{cause}; is the plan's switch meant for this host?") from None


@app.command(epilog="Example: olaf role controller plan.json")
def controller(plan: PlanFile) -> None:
    """Installs the switches, admits workers as they join, and follows changes to the plan."""
    from olaf_controller.relay import relaying_counters
    from olaf_controller.role import run_controller
    from olaf_core.plan import Plan

    with relaying_counters(Plan.load(plan)):
        run_controller(plan, stop_event())


@app.command(epilog="Example: olaf role server plan.json")
def server(plan: PlanFile, job: JobName = None) -> None:
    """A job's parameter server. Its checkpoints lie beside the plan."""
    from olaf.stored.run_folder import RunFolder
    from olaf_core.plan import Plan
    from olaf_ps.role import run_server

    loaded, folder = Plan.load(plan), RunFolder(plan.parent)
    chosen = loaded.job(job)
    if not folder.last_checkpoint(chosen.settings).exists():
        from olaf.experiments.preparation import ensure_checkpoint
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
    """A PPO worker. It ends by itself once a judge has found the job done."""
    from olaf_core.plan import Plan
    from olaf_workers.role import run_worker

    loaded = Plan.load(plan)
    chosen = loaded.further_worker(job, cluster) if number is None else loaded.worker(job, number)
    os.nice(_WORKER_NICENESS)  # Workers are always busy; a switch or server must not wait for them.
    try:
        run_worker(loaded, chosen, stop_event())
    except JobFinishedError as farewell:
        log.info("%s", farewell)


@app.command(epilog="Example: olaf role generator plan.json")
def generator(
    plan: PlanFile,
    job: JobName = None,
    number: Annotated[
        int, typer.Option(min=0, help="Be this one of the plan's generators; 0 is a further one.")
    ] = 0,
) -> None:
    """Runs envs with the newest model, and puts their trajectories in the job's buffer."""
    from olaf_core.plan import Plan
    from olaf_workers.generating.role import run_generator

    loaded = Plan.load(plan)
    chosen = loaded.job(job)
    os.nice(_WORKER_NICENESS)
    try:
        run_generator(loaded, chosen, number, stop_event())
    except JobFinishedError as farewell:
        log.info("%s", farewell)


@app.command(epilog="Example: olaf role buffer plan.json")
def buffer(plan: PlanFile, job: JobName = None) -> None:
    """A job's experience buffer, between its generators and its workers."""
    from olaf_core.plan import Plan
    from olaf_workers.experience.role import run_buffer

    run_buffer(Plan.load(plan).job(job), stop_event())


@app.command(epilog="Example: olaf role judge runs/wan/plan.json")
def judge(plan: PlanFile, as_json: Json = False) -> None:
    """Evaluates the run, shows its progress, and ends it.

    Start it beside the server. Metrics, the best checkpoint and the summary go beside the plan.
    Exits with 1 if the target is missed. After Ctrl-C, training goes on without it.
    """
    from contextlib import ExitStack

    from olaf.cli.progress import describe, exit_status, progress_view
    from olaf.launch.by_hand import RemoteRoles, as_seen_by_servers
    from olaf.stored.run_folder import RunFolder
    from olaf.training.run import Run
    from olaf_core.experiment import to_toml
    from olaf_core.plan import Plan

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    loaded, folder = as_seen_by_servers(Plan.load(plan)), RunFolder(plan.parent)
    if plan != folder.plan:
        raise InputError(f"the plan's folder becomes the run's, so name the file {folder.plan}")
    with progress_view() as show, folder.locked(), ExitStack() as stack:
        if not folder.config.exists():  # Only the plan was copied here.
            folder.config.write_text(to_toml(loaded.experiment), encoding="utf-8")
        summary = Run([show]).follow(loaded, folder, RemoteRoles(loaded, stack), stack)
    print(summary.model_dump_json() if as_json else describe(summary))
    raise typer.Exit(exit_status(summary))
