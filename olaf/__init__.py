"""OLAF: asynchronous reinforcement learning that stays fresh on a congested network.

>>> summary = olaf.train(olaf.configure("CartPole-v1", topology={"bottleneck": "5mbit"}))
>>> olaf.evaluate(summary.folder).mean_reward
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from olaf_core.errors import InputError, RunError

if TYPE_CHECKING:
    from olaf.configuration import configure
    from olaf.policies import Evaluation, evaluate, export, record
    from olaf.training.results import Progress, Summary
    from olaf.training.run import train
    from olaf_core.experiment import Experiment

__all__ = [
    "Evaluation",
    "Experiment",
    "InputError",
    "Progress",
    "RunError",
    "Summary",
    "configure",
    "evaluate",
    "export",
    "record",
    "train",
]

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "Evaluation": "olaf.policies",
    "Experiment": "olaf_core.experiment",
    "Progress": "olaf.training.results",
    "Summary": "olaf.training.results",
    "configure": "olaf.configuration",
    "evaluate": "olaf.policies",
    "export": "olaf.policies",
    "record": "olaf.policies",
    "train": "olaf.training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'olaf' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
