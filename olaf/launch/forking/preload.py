"""What would otherwise be imported or loaded again by each role."""

from collections.abc import Iterable
from importlib import import_module

from olaf.cli import command
from olaf_controller.schema import schema_of
from olaf_core import native
from olaf_core.program import Program

_ACTOR = "olaf_workers.learning.native.kernel"
_MODULES = {
    "switch": ["olaf.launch.embedded"],
    "controller": ["olaf_controller.relay", "olaf_controller.role"],
    "server": ["olaf.stored.run_folder", "olaf_ps.role"],
    "buffer": ["olaf_workers.experience.role"],
    "generator": ["olaf_workers.generating.role", _ACTOR],
    "worker": ["olaf_workers.role", _ACTOR],
}
_PLAYERS = ("generator", "worker")


def preload_network() -> None:
    """Every run needs this, so it can be done before the plan is known."""
    command()
    schema_of(Program.at(None))
    for kind in ("switch", "controller"):
        _import(_MODULES[kind])


def preload(kind: str, job_modules: list[str]) -> None:
    """Just before a role's turn, so that the roles before it are already starting."""
    _import(_MODULES[kind])
    if kind in _PLAYERS:
        _import(job_modules)
    if kind not in ("switch", "controller"):
        native.preload()


def _import(names: Iterable[str]) -> None:
    for name in names:
        import_module(name)
