"""OLAF: asynchronous reinforcement learning that stays fresh on a congested network.

>>> summary = olaf.train(olaf.configure("CartPole-v1", topology={"bottleneck": "5mbit"}))
>>> olaf.evaluate(summary.folder).mean_reward
"""

from typing import TYPE_CHECKING

from olaf_core.errors import InputError, RunError
from olaf_pulse.lazy import lazy_hooks

if TYPE_CHECKING:
    from olaf.experiments.configuration import configure
    from olaf.own.serving import Serving, serve
    from olaf.own.stored import load
    from olaf.own.worker import Worker, join
    from olaf.sim.results import SimResult
    from olaf.sim.run import simulate
    from olaf.stored.policies import Evaluation, evaluate, export, record
    from olaf.training.results import Progress, Summary
    from olaf.training.run import train
    from olaf.training.view import ProgressView
    from olaf_core.experiment import Experiment

__all__ = [
    "Evaluation",
    "Experiment",
    "InputError",
    "Progress",
    "ProgressView",
    "RunError",
    "Serving",
    "SimResult",
    "Summary",
    "Worker",
    "configure",
    "evaluate",
    "export",
    "join",
    "load",
    "record",
    "serve",
    "simulate",
    "train",
]

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "Evaluation": "stored.policies",
    "Experiment": "experiments.configuration",
    "Progress": "training.results",
    "ProgressView": "training.view",
    "Serving": "own.serving",
    "SimResult": "sim.results",
    "Summary": "training.results",
    "Worker": "own.worker",
    "configure": "experiments.configuration",
    "evaluate": "stored.policies",
    "export": "stored.policies",
    "join": "own.worker",
    "load": "own.stored",
    "record": "stored.policies",
    "serve": "own.serving",
    "simulate": "sim.run",
    "train": "training.run",
}

if not TYPE_CHECKING:
    __getattr__, _ = lazy_hooks(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
