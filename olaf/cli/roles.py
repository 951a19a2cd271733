"""`olaf role`: one role of a plan, in this process. Launchers start these, and so may you."""

import errno
import logging
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from olaf.cli.options import JobName, Json
from olaf.launch.tether import stop_event
from olaf_core.errors import InputError, JobFinishedError

if TYPE_CHECKING:
    from olaf.monitoring.judge import JudgeFigures
    from olaf.stored.run_folder import RunFolder
    from olaf.training.results import Summary
    from olaf_core.plan import Plan

app = typer.Typer(
    help="Start one role of a plan, until Ctrl-C.",
    epilog="Example: olaf role worker runs/cartpole/plan.json --cluster 1",
    no_args_is_help=True,
)
PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="As `olaf plan` writes it.")]
Metrics = Annotated[
    str | None,
    typer.Option(
        metavar="[HOST:]PORT",
        envvar="OLAF_METRICS",
        help="Serve /metrics, /healthz and /readyz. Port 0 is any, named in the plan's targets/.",
    ),
]
Stay = Annotated[
    bool, typer.Option("--stay", help="Once the job is done, idle until stopped instead of ending.")
]
_WORKER_NICENESS = 10
_TERMINATED = 128 + signal.SIGTERM
log = logging.getLogger(__name__)


@app.callback()
def log_with_times() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    for package in ("olaf", "olaf_controller", "olaf_ps", "olaf_workers"):
        logging.getLogger(package).setLevel(logging.INFO)


@contextmanager
def _monitored(address: str | None, path: Path, role: str, of: str, name: str) -> Iterator[None]:
    """`of` is the role's switch or job."""
    with ExitStack() as stack:
        if address:
            from olaf.monitoring.roles import WATCHES, endpoint
            from olaf_core.plan import Plan

            collect = WATCHES[role](Plan.load(path), of, stack)
            stack.enter_context(endpoint(address, role, collect, path.parent, name))
        yield


def _numbered(prefix: str, number: int) -> str:
    return f"{prefix}{number or f'-{os.uname().nodename}-{os.getpid()}'}"


@app.command(epilog="Example: olaf role switch plan.json --name s1")
def switch(
    plan: PlanFile,
    name: Annotated[str, typer.Option(help="Which switch.")] = "s1",
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each packet's steps as JSON Lines.")
    ] = None,
    metrics: Metrics = None,
) -> None:
    """An embedded switch on UDP sockets, with its bottleneck link."""
    from olaf.launch.embedded import run_switch
    from olaf_core.plan import Plan
    from olaf_switch import SwitchError

    stop = stop_event()
    try:
        with _monitored(metrics, plan, "switch", name, name):
            run_switch(Plan.load(plan), name, stop, trace)
    except (OSError, SwitchError) as error:
        if trace and getattr(error, "filename", None) == str(trace):
            raise InputError(f"cannot write {trace}; check the path") from None
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{cause}; {_question_about(error)}") from None


def _question_about(error: BaseException) -> str:
    """For a switch that cannot open a port."""
    if errno.EADDRINUSE in (getattr(each, "errno", None) for each in (error, error.__cause__)):
        return "is this switch running already?"
    return "is the plan's switch meant for this host?"


@app.command(epilog="Example: olaf role controller plan.json")
def controller(plan: PlanFile, metrics: Metrics = None) -> None:
    """Installs the switches, admits workers as they join, and follows changes to the plan."""
    from olaf_controller.relay import relaying_counters
    from olaf_controller.role import run_controller
    from olaf_core.plan import Plan

    stop = stop_event()
    with (
        _monitored(metrics, plan, "controller", "", "controller"),
        relaying_counters(Plan.load(plan)),
    ):
        run_controller(plan, stop)


@app.command(epilog="Example: olaf role server plan.json")
def server(plan: PlanFile, job: JobName = None, metrics: Metrics = None) -> None:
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
    stop = stop_event()
    with _monitored(metrics, plan, "server", chosen.settings.label, f"j{chosen.number}server"):
        run_server(chosen, folder.last_checkpoint(chosen.settings), stop)


@app.command(epilog="Example: olaf role worker plan.json --cluster 1")
def worker(
    plan: PlanFile,
    job: JobName = None,
    number: Annotated[int | None, typer.Option(help="Be this one of the plan's workers.")] = None,
    cluster: Annotated[int, typer.Option(help="Or join this cluster as a further one.")] = 1,
    index: Annotated[
        int | None,
        typer.Option(
            min=0, help="Or be worker INDEX + 1 of a batch job, and exit with 143 if stopped."
        ),
    ] = None,
    metrics: Metrics = None,
) -> None:
    """A PPO worker. It ends by itself once a judge has found the job done."""
    from olaf_core.plan import Plan
    from olaf_workers.role import run_worker

    if index is not None and number is not None:
        raise InputError("give either --number or --index")
    loaded, number = Plan.load(plan), number if index is None else index + 1
    chosen = loaded.further_worker(job, cluster) if number is None else loaded.worker(job, number)
    os.nice(_WORKER_NICENESS)  # They are always busy; no switch, server or judge must wait.
    stop, name = stop_event(), _numbered(f"j{chosen.job}w", chosen.number)
    try:
        with _monitored(metrics, plan, "worker", loaded.job(job).settings.label, name):
            run_worker(loaded, chosen, stop)
    except JobFinishedError as farewell:
        log.info("%s", farewell)
        return
    if index is not None:  # A batch scheduler takes 0 for done, and would not replace it.
        raise typer.Exit(_TERMINATED)


@app.command(epilog="Example: olaf role generator plan.json")
def generator(
    plan: PlanFile,
    job: JobName = None,
    number: Annotated[
        int, typer.Option(min=0, help="Be this one of the plan's generators; 0 is a further one.")
    ] = 0,
    stay: Stay = False,
    metrics: Metrics = None,
) -> None:
    """Runs envs with the newest model, and puts their trajectories in the job's buffer."""
    from olaf_core.plan import Plan
    from olaf_workers.generating.role import run_generator

    loaded = Plan.load(plan)
    chosen = loaded.job(job)
    os.nice(_WORKER_NICENESS)
    stop, name = stop_event(), _numbered(f"j{chosen.number}g", number)
    with _monitored(metrics, plan, "generator", chosen.settings.label, name):
        try:
            run_generator(loaded, chosen, number, stop)
        except JobFinishedError as farewell:
            log.info("%s", farewell)
            if stay:
                from olaf.launch.staying import idle

                idle(stop)


@app.command(epilog="Example: olaf role buffer plan.json")
def buffer(plan: PlanFile, job: JobName = None, metrics: Metrics = None) -> None:
    """A job's experience buffer, between its generators and its workers."""
    from olaf_core.plan import Plan
    from olaf_workers.experience.role import run_buffer

    chosen, stop = Plan.load(plan).job(job), stop_event()
    with _monitored(metrics, plan, "buffer", chosen.settings.label, f"j{chosen.number}buffer"):
        run_buffer(chosen, stop)


@app.command(epilog="Example: olaf role judge runs/wan/plan.json")
def judge(
    plan: PlanFile, as_json: Json = False, stay: Stay = False, metrics: Metrics = None
) -> None:
    """Evaluates the run, shows its progress, and ends it.

    Start it beside the server. Metrics, the best checkpoint and the summary go beside the plan.
    Exits with 1 if the target is missed. After Ctrl-C, training goes on without it.
    """
    from olaf.cli.progress import describe, exit_status
    from olaf.launch.by_hand import as_seen_by_servers
    from olaf.launch.staying import final_summary, idle
    from olaf.monitoring.judge import JudgeFigures
    from olaf.stored.run_folder import RunFolder
    from olaf_core.plan import Plan

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    loaded, folder = as_seen_by_servers(Plan.load(plan)), RunFolder(plan.parent)
    if plan != folder.plan:
        raise InputError(f"the plan's folder becomes the run's, so name the file {folder.plan}")
    figures = JudgeFigures()
    with ExitStack() as stack:
        if metrics:
            figures.serve(metrics, folder, stack)
        summary = (stay and final_summary(loaded, folder)) or _follow(loaded, folder, figures)
        print(summary.model_dump_json() if as_json else describe(summary), flush=True)
        if stay:
            figures.rest()
            idle(stop_event(), loaded.sites.servers)
    raise typer.Exit(exit_status(summary))


def _follow(plan: "Plan", folder: "RunFolder", figures: "JudgeFigures") -> "Summary":
    from olaf.cli.progress import progress_view
    from olaf.launch.by_hand import RemoteRoles
    from olaf.training.run import Run
    from olaf_core.experiment import to_toml

    with progress_view() as show, folder.locked(), ExitStack() as stack:
        if not folder.config.exists():  # Only the plan was copied here.
            folder.config.write_text(to_toml(plan.experiment), encoding="utf-8")
        roles = figures.between(RemoteRoles(plan, stack))
        return Run([show, figures]).follow(plan, folder, roles, stack)
