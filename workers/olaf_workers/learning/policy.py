"""A job's network, normaliser and action distribution, set to one version of its model."""

import numpy as np

from olaf_core.errors import InputError, RunError
from olaf_core.experiment import Job
from olaf_core.model import Floats, Model, ModelShape
from olaf_workers.learning.distribution import Distribution
from olaf_workers.learning.native.network import NativeNetwork
from olaf_workers.learning.network import Network
from olaf_workers.learning.normaliser import Normaliser
from olaf_workers.learning.task.layout import Layout


class Policy:
    def __init__(self, job: Job, layout: Layout) -> None:
        self._label = job.label
        self.network = _choose_network(job, layout)
        self.normaliser = Normaliser(job, layout)
        self.distribution = Distribution(layout.actions)
        self.shape = ModelShape(len(self.network.weights), self.normaliser.statistics)

    def load(self, model: Model) -> None:
        if model.shape != self.shape:
            raise InputError(
                f"the model has {model.shape.parameters} weights and {model.shape.statistics} "
                f"statistics, but job '{self._label}' needs {self.shape.parameters} and "
                f"{self.shape.statistics}; use the env and settings that it was trained with"
            )
        self.network.weights[:] = model.weights
        self.normaliser.load(model)

    def act(self, observations: Floats, noise: Floats | float = 0.0) -> Floats:
        """A row of action for each raw row of observation: without noise, the most likely one."""
        outputs = self.network.outputs(self.normaliser.observations(observations))
        # Passed on, a NaN would come back from the env, which would get the blame.
        if np.count_nonzero(np.isfinite(outputs)) < outputs.size:
            raise RunError(
                f"the model of job '{self._label}' gave NaN or infinity for a finite observation; "
                "check its arithmetic, or lower the learning rate"
            )
        return self.distribution.best(outputs + noise)


def _choose_network(job: Job, layout: Layout) -> Network:
    if job.model.backend == "native" and layout.observations.images:
        raise InputError(
            f"env '{job.env}' gives images, and the native backend has no CNN; set backend = 'auto'"
        )
    if job.model.backend != "torch" and not job.model.name and not layout.observations.images:
        return NativeNetwork(job, layout)
    from olaf_workers.learning.pytorch.network import TorchNetwork  # Takes seconds.

    return TorchNetwork(job, layout)
