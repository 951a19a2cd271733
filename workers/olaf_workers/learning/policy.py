"""A job's network, normaliser and action distribution, set to one version of its model."""

from collections.abc import Callable
from functools import cached_property

from olaf_core.errors import InputError, RunError
from olaf_core.experiment import Job
from olaf_core.model import Floats, Model, ModelShape
from olaf_workers.learning.acting import MAX_COMPILED_WEIGHTS, Actor, CompiledActor, NumpyActor
from olaf_workers.learning.distribution import Distribution
from olaf_workers.learning.native.network import NativeNetwork
from olaf_workers.learning.network import Network
from olaf_workers.learning.normaliser import Normaliser
from olaf_workers.learning.task.layout import Layout


class Policy:
    def __init__(self, job: Job, layout: Layout, device: str = "cpu") -> None:
        self._label = job.label
        self._actions = layout.actions
        self.network = _choose_network(job, layout, device)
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
        self._actor.load()

    def acting(self, observations: Floats, noise: Floats, actions: Floats) -> Callable[[int], None]:
        """A function that fills in a step's actions. The arrays go by step and then by env."""
        act = self._actor.bind(observations, noise, actions)

        def checked(step: int) -> None:
            # Passed on, a NaN would come back from the env, which would get the blame.
            if not act(step):
                raise RunError(
                    f"the model of job '{self._label}' gave NaN or infinity for a finite "
                    "observation; check its arithmetic, or lower the learning rate"
                )

        return checked

    @cached_property
    def _actor(self) -> Actor:
        network = self.network
        if isinstance(network, NativeNetwork) and network.actor.size <= MAX_COMPILED_WEIGHTS:
            return CompiledActor(network.actor, self.normaliser, self._actions)
        return NumpyActor(network, self.normaliser, self._actions)


def _choose_network(job: Job, layout: Layout, device: str) -> Network:
    if device != "cpu":
        from olaf_workers.learning.pytorch.device import DeviceNetwork

        return DeviceNetwork(job, layout, device)
    if job.model.backend == "native" and layout.observations.images:
        raise InputError(
            f"env '{job.env}' gives images, and the native backend has no CNN; set backend = 'auto'"
        )
    if job.model.backend != "torch" and not job.model.name and not layout.observations.images:
        return NativeNetwork(job, layout)
    from olaf_workers.learning.pytorch.network import TorchNetwork  # Takes seconds.

    return TorchNetwork(job, layout)
