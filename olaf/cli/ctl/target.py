"""Finds the network that a command is for."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from olaf_core.errors import InputError

if TYPE_CHECKING:
    from olaf_core.plan import Plan

_NETWORK = Path("runs/network")

Run = Annotated[
    Path | None,
    typer.Option(
        "--run",
        metavar="PATH",
        help=f"A run folder or a plan.json. By default {_NETWORK}, which `make up` writes.",
        show_default=False,
    ),
]
SwitchName = Annotated[str, typer.Option("--switch", metavar="NAME", help="Which switch.")]


def plan_path(run: Path | None) -> Path:
    """A run on the network has only a copy of the plan. The controller follows the network's."""
    from olaf_core.plan import Plan

    path, networks = _find(run), _NETWORK / "plan.json"
    if run and networks.is_file():
        with suppress(InputError):
            if Plan.load(networks).sites.switches == Plan.load(path).sites.switches:
                return networks
    return path


def _find(run: Path | None) -> Path:
    place = run or _NETWORK
    path = place / "plan.json" if place.is_dir() else place
    if path.is_file():
        return path
    if run is None:
        raise InputError(f"no network in {_NETWORK}; start one with `make up`, or give --run DIR")
    raise InputError(f"no plan at {path}; give --run a run folder or a plan.json")


def load_plan(run: Path | None) -> "Plan":
    from olaf_core.plan import Plan

    return Plan.load(plan_path(run))


def address_of(plan: "Plan", switch: str) -> str:
    plan.uplink(switch)  # Refuses an unknown name, with a suggestion.
    return plan.sites.switches[switch].grpc
