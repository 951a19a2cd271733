"""What a run of your own algorithm leaves in its folder."""

from pathlib import Path

from torch import nn

from olaf.own.parameters import Parameters
from olaf.stored.run_folder import RunFolder
from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import InputError


def served_folder(path: str | Path) -> RunFolder:
    folder = RunFolder(Path(path))
    if not (folder.module.is_file() and folder.plan.is_file()):
        raise InputError(f"{path} holds no run of olaf.serve; start one, and give its folder")
    return folder


def load(folder: str | Path, module: nn.Module) -> None:
    """Puts the float32 weights of the last checkpoint of an `olaf.serve` run into `module`."""
    run, parameters = served_folder(folder), Parameters(module)
    checkpoint = Checkpoint.load(run.last_checkpoint(run.experiment().jobs[0]))
    parameters.adopt_layout(run.module)
    parameters.assign(checkpoint.weights)
