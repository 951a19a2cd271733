"""The files that a role needs on a node that does not share ours: plan, program and user's code."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import ray

from olaf.launch.environment import wants_metrics
from olaf.launch.ray.actor import MODULES, PLAN, Cargo
from olaf_core.errors import InputError
from olaf_core.experiment import Experiment
from olaf_core.plan import Plan
from olaf_core.program import Program

MAX_BYTES = 50_000_000
_OURS = (
    "olaf",
    "olaf_controller",
    "olaf_core",
    "olaf_ps",
    "olaf_pulse",
    "olaf_switch",
    "olaf_workers",
)


def cargo_of(plan: Plan, plan_path: Path, modules: dict[str, bytes]) -> Cargo:
    return Cargo(
        home_node=ray.get_runtime_context().get_node_id(),
        home_folder=str(Path.cwd()),
        home_module_path=os.pathsep.join(map(str, sys.path)),
        plan_path=str(plan_path.resolve()),
        files=modules | plan_files(plan),
        wants_metrics=wants_metrics(),
    )


def plan_files(plan: Plan) -> dict[str, bytes]:
    """By their paths from the folder in which the role will run."""
    files = {}
    if plan.program:
        ours, theirs = Program(plan.program), Program(Path("program.json"))
        files = {
            theirs.json.name: ours.json.read_bytes(),
            theirs.p4info.name: ours.p4info.read_bytes(),
        }
        plan = plan.model_copy(update={"program": theirs.json})
    return files | {PLAN: plan.model_dump_json(exclude_none=True).encode()}


def module_files(experiment: Experiment) -> dict[str, bytes]:
    """The modules that the experiment names and that are not installed, and those beside them
    that have been imported. A package goes whole, but for hidden files."""
    named = {_top(import_module(name).__name__) for name in _named_modules(experiment)}
    folders = {path.parent for name in named for path in _paths_of(name)}
    files: dict[str, bytes] = {}
    total_bytes = 0
    for name in {_top(name) for name in list(sys.modules)}:
        for root in (path for path in _paths_of(name) if path.parent in folders):
            for file in _files_in(root):
                if (total_bytes := total_bytes + file.stat().st_size) > MAX_BYTES:
                    raise InputError(
                        f"with {root}, over {MAX_BYTES // 10**6} MB of your code would go to every "
                        "node; install it on the nodes, or move its data out"
                    )
                files[f"{MODULES}/{file.relative_to(root.parent)}"] = file.read_bytes()
    return files


def _named_modules(experiment: Experiment) -> Iterator[str]:
    for job in experiment.jobs:
        names = [job.env, job.model.name, job.send.rule, *(each.name for each in job.wrappers)]
        yield from (name.partition(":")[0] for name in names if name and ":" in name)


def _top(name: str) -> str:
    return name.partition(".")[0]


def _paths_of(name: str) -> list[Path]:
    """A module's file or a package's folders; nothing for what every node has."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if spec is None or name in _OURS or spec.name != name:
        return []
    places = spec.submodule_search_locations or ([spec.origin] if spec.has_location else [])
    installed = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    paths = [Path(place).absolute() for place in places]
    return [path for path in paths if not any(map(path.is_relative_to, installed))]


def _files_in(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir():
        for inner in sorted(path.iterdir()):
            if not inner.name.startswith(".") and inner.name != "__pycache__":
                yield from _files_in(inner)
