"""`olaf train`."""

import shlex
import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from olaf.cli.changes import SHARED_KEYS, changes_of
from olaf.cli.options import Json, Set, flag
from olaf.launch.forking.head_start import quick_imports
from olaf_core.errors import InputError

if TYPE_CHECKING:
    from olaf.launch.launcher import Launcher
    from olaf.training.run import Callback
    from olaf_core.experiment import Experiment

EXAMPLE = "Example: olaf train CartPole-v1 --clusters 2 --workers 2 --bottleneck 5mbit --delay 5ms"
_KEYS = SHARED_KEYS | {"--generators": "generators", "--device": "device"}

# Values stay text until the experiment's schema reads them, so flags and files fail alike.
Text = str | None


def train(
    context: typer.Context,
    env: Annotated[Text, typer.Argument(help="A Gymnasium id, or module:Id.")] = None,
    config: Annotated[Path | None, flag("FILE", "An experiment file. Flags override it.")] = None,
    clusters: Annotated[Text, flag("N", "Clusters in each job.")] = None,
    workers: Annotated[Text, flag("N", "Workers in each cluster.")] = None,
    generators: Annotated[Text, flag("N", "Processes that play the env for each job.")] = None,
    device: Annotated[Text, flag("NAME", "Where workers learn: cpu, cuda or cuda:N.")] = None,
    queue: Annotated[Text, flag("MODE", "olaf, fifo, sync or periodic.")] = None,
    bottleneck: Annotated[Text, flag("RATE", "The link's rate each way, such as 10mbit.")] = None,
    delay: Annotated[Text, flag("TIME", "Its delay each way, such as 20ms.")] = None,
    loss: Annotated[Text, flag("P", "Its loss each way, such as 0.05 or 5%.")] = None,
    target_reward: Annotated[Text, flag("R", "Stop once an evaluation reaches this.")] = None,
    max_steps: Annotated[Text, flag("N", "Stop after this many env steps.")] = None,
    seed: Annotated[Text, flag("S", "Seeds the weights, the envs and the link.")] = None,
    settings: Set = None,
    program: Annotated[Path | None, flag("JSON", "Your own compiled P4 program.")] = None,
    out: Annotated[Path | None, flag("DIR", "The run folder; by default under runs/.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    launcher: Annotated[str, flag("NAME", "local, or ray for a Ray cluster.")] = "local",
    address: Annotated[Text, flag("HOST:PORT", "Ray's head. By default a private Ray.")] = None,
    network: Annotated[
        bool, typer.Option("--network", help="Train on the network of `olaf network up`.")
    ] = False,
    trace: Annotated[
        bool, typer.Option("--trace", help="Write each packet's steps to DIR/trace-s1.jsonl.")
    ] = False,
    metrics: Annotated[
        bool,
        typer.Option("--metrics", help="Serve /metrics from every role, as listed in DIR/targets."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Train through the P4 switch, here or on Ray. Exits with 1 if the target is missed."""
    with quick_imports():
        from olaf.training.layout import Layout
        from olaf.training.run import Interrupted, launch

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    experiment, chosen, program = _on_network(context.params) if network else _on_udp(context)
    # After the fork server has split off, which needs no rich.
    from olaf.cli.progress import describe, exit_status, progress_view

    chosen, callbacks = _monitored(chosen) if metrics else (chosen, [])
    try:
        with progress_view() as show:
            summary = launch(experiment, chosen, Layout(out, resume, program), [show, *callbacks])
    except Interrupted as stopped:
        again = [
            "olaf",
            "train",
            *["--network"] * network,
            *["--launcher", launcher] * (launcher != "local"),
            *(["--address", address] if address else []),
            *["--metrics"] * metrics,
            "--resume",
            "--out",
            str(stopped.folder),
        ]
        print(f"Stopped. Go on with: {shlex.join(again)}", file=sys.stderr)
        raise typer.Exit(130) from None
    print(summary.model_dump_json() if as_json else describe(summary))
    raise typer.Exit(exit_status(summary))


def _on_udp(context: typer.Context) -> tuple["Experiment", "Launcher", Path | None]:
    from olaf.launch.choice import chosen_launcher

    params = context.params
    if _is_local(params):
        launcher = _local_launcher(context)
    else:
        launcher = chosen_launcher(params["launcher"], params["address"])
        if params["trace"]:
            raise InputError("--trace needs the switch on this machine; leave --launcher out")
    return _experiment(params), launcher, params["program"] and Path(params["program"])


def _is_local(params: dict[str, Any]) -> bool:
    return params["launcher"] == "local" and params["address"] is None


def _local_launcher(context: typer.Context) -> "Launcher":
    """It is made before the experiment is read, since its roles are forked from this moment."""
    from olaf.launch.forking.client import ForkServer
    from olaf.launch.launcher import LocalLauncher, TracingLauncher

    if forks := ForkServer.clone():
        context.with_resource(closing(forks))
    return (TracingLauncher if context.params["trace"] else LocalLauncher)(forks)


def _monitored(launcher: "Launcher") -> tuple["Launcher", list["Callback"]]:
    from olaf.monitoring.judge import JudgeFigures
    from olaf.monitoring.launcher import MonitoredLauncher

    figures = JudgeFigures()
    return MonitoredLauncher(launcher, figures), [figures]


def _on_network(params: dict[str, Any]) -> tuple["Experiment", "Launcher", Path | None]:
    """The network's own experiment and program hold unless others are given."""
    from olaf.network.launcher import NetworkLauncher
    from olaf.network.state import NetworkFolder

    if params["trace"]:
        raise InputError("--trace needs the run's own switch; leave --network out")
    if params["metrics"]:
        raise InputError("--metrics cannot reach roles in the network's hosts; leave --network out")
    if not _is_local(params):
        raise InputError("--network starts the roles itself; leave --launcher and --address out")
    launcher = NetworkLauncher(NetworkFolder())
    has_file = params["config"] or params["resume"]
    changes = changes_of(params, _KEYS)
    experiment = _experiment(params) if has_file else launcher.experiment(changes)
    return experiment, launcher, Path(params["program"]) if params["program"] else launcher.program


def _experiment(params: dict[str, Any]) -> "Experiment":
    from olaf.experiments.configuration import layered, resumed
    from olaf.stored.run_folder import RunFolder

    changes = changes_of(params, _KEYS)
    if params["resume"] and params["out"] and not params["config"]:
        return resumed(RunFolder.existing(Path(params["out"])).config, changes)
    return layered(Path(params["config"]) if params["config"] else None, changes)
