"""What would otherwise be imported or loaded again by each role."""

from importlib import import_module

from olaf_controller.schema import schema_of
from olaf_core.program import Program

_MODULES = (
    "olaf.cli",
    "olaf.launch.embedded",
    "olaf.stored.run_folder",
    "olaf_controller.relay",
    "olaf_controller.role",
    "olaf_ps.role",
    "olaf_workers.role",
    "gymnasium.wrappers",
    "numpy.random",
)


def preload() -> None:
    for name in _MODULES:
        import_module(name)
    schema_of(Program.at(None))
