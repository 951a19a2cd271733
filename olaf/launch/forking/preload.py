"""What would otherwise be imported or loaded again by each role."""

from importlib import import_module

from olaf.cli import command
from olaf_controller.schema import schema_of
from olaf_core import native
from olaf_core.program import Program

_MODULES = (
    "olaf.launch.embedded",
    "olaf.stored.run_folder",
    "olaf_controller.relay",
    "olaf_controller.role",
    "olaf_ps.role",
    "olaf_workers.learning.native.kernel",
    "olaf_workers.role",
)


def preload() -> None:
    for name in _MODULES:
        import_module(name)
    command()
    schema_of(Program.at(None))
    native.preload()
