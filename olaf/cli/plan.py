"""`olaf plan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from olaf.cli.options import flag
from olaf_core.errors import InputError

if TYPE_CHECKING:
    from olaf_core.experiment import Experiment
    from olaf_core.sites import Sites

EXAMPLE = "Example: olaf plan examples/cartpole.toml -o runs/wan --server 203.0.113.10"


def plan(
    config: Annotated[Path, typer.Argument(metavar="EXPERIMENT", help="An experiment file.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The run folder.")],
    server: Annotated[
        str | None, flag("IP[:PORT]", "Where the switch reaches the server. The port is 7400.")
    ] = None,
    switch: Annotated[
        str | None, flag("IP[:PORT]", "Where workers reach the switch; 127.0.0.1:7420 by default.")
    ] = None,
    listen: Annotated[
        str | None, flag("IP", "What the server binds, if its host does not own --server.")
    ] = None,
    sites: Annotated[
        Path | None, flag("FILE", "Every address as TOML, in place of those three flags.")
    ] = None,
    program: Annotated[Path | None, flag("JSON", "Your own compiled P4 program.")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Replace the plan in DIR, and keep its checkpoints.")
    ] = False,
) -> None:
    """Write DIR/plan.json, and print the `olaf role` commands that start its roles.

    Planning the same run again changes nothing.
    """
    from contextlib import ExitStack

    from olaf.experiments.configuration import layered
    from olaf.experiments.preparation import prepare, warn_of_no_scaling
    from olaf.launch.addresses import read_sites, two_sites
    from olaf.launch.by_hand import ByHand, commands
    from olaf.training.layout import Layout
    from olaf.training.retuning import as_trained

    experiment = layered(config, {})
    if server and not sites:
        places = two_sites(experiment, server=server, switch=switch or "127.0.0.1", listen=listen)
    elif sites and not (server or switch or listen):
        places = read_sites(experiment, sites)
    else:
        raise InputError("give either --server IP (with --switch and --listen), or --sites FILE")
    if _is_planned(out, experiment, places, program):
        print(f"{out / 'plan.json'} is up to date")
        return
    with ExitStack() as stack:
        layout = Layout(out, resume, program)
        experiment = as_trained(experiment, layout)
        written, folder = layout.write(*prepare(experiment), ByHand(places), stack)
    warn_of_no_scaling(experiment)
    print(f"wrote {folder.plan}; start its roles, in any order:")
    print(*commands(written, folder.plan), sep="\n")


def _is_planned(out: Path, experiment: "Experiment", sites: "Sites", program: Path | None) -> bool:
    """By the run's config, since `olaf ctl` may have changed the plan's settings on purpose."""
    from olaf.experiments.preparation import prepare
    from olaf.stored.run_folder import RunFolder
    from olaf_core.plan import Plan

    folder = RunFolder(out)
    if not (folder.config.is_file() and folder.plan.is_file()):
        return False
    planned = Plan.load(folder.plan)
    same_places = (planned.sites, planned.program) == (sites, program and program.resolve())
    return same_places and folder.experiment() == prepare(experiment)[0]
