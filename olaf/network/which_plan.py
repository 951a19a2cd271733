"""Finds the plan that a command is for."""

from contextlib import suppress
from pathlib import Path

from olaf.network.state import NetworkFolder
from olaf.stored.run_folder import RunFolder
from olaf_core.errors import InputError
from olaf_core.plan import Plan


def find_plan(run: Path | None) -> Path:
    """`run` is a plan or its folder. With none, the network's.

    A run on the network has only a copy of the plan. The controller follows the network's.
    """
    network = NetworkFolder()
    if run is None:
        if network.plan.is_file():
            return network.plan
        raise InputError(f"no network in {network.path}; start one with `make up`, or name a run")
    path = RunFolder(run).plan if run.is_dir() else run
    if not path.is_file():
        raise InputError(f"no plan at {path}; give a run's folder, or a plan's file")
    with suppress(InputError):
        if Plan.load(network.plan).sites.switches == Plan.load(path).sites.switches:
            return network.plan
    return path
