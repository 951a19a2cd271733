"""Finds the network that a command is for."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from olaf.network import DEFAULT_FOLDER

if TYPE_CHECKING:
    from olaf_core.plan import Plan

Run = Annotated[
    Path | None,
    typer.Option(
        "--run",
        metavar="PATH",
        help=f"A run folder or a plan.json. By default {DEFAULT_FOLDER}, which `make up` writes.",
        show_default=False,
    ),
]
SwitchName = Annotated[str, typer.Option("--switch", metavar="NAME", help="Which switch.")]


def plan_path(run: Path | None) -> Path:
    from olaf.network.which_plan import find_plan

    return find_plan(run)


def load_plan(run: Path | None) -> "Plan":
    from olaf_core.plan import Plan

    return Plan.load(plan_path(run))


def address_of(plan: "Plan", switch: str) -> str:
    plan.uplink(switch)  # Refuses an unknown name, with a suggestion.
    return plan.sites.switches[switch].grpc
