"""Turns a batch into an update: one clipped gradient, or the change after local Adam steps."""

import math
import sys
from collections.abc import Iterator
from itertools import islice
from statistics import fmean

import numpy as np

from olaf_core.errors import RunError
from olaf_core.experiment import Job
from olaf_core.experiment.learning import PpoSettings
from olaf_core.model import Floats
from olaf_workers.learning.network import Batch, Network

MAX_FAILURES_IN_A_ROW = 5
_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-5


class Descent:
    """The job's kind of update, for batches of any size."""

    def __init__(self, job: Job, network: Network, rng: np.random.Generator) -> None:
        ppo = job.ppo
        self._label = job.label
        self._weights = network.weights
        self._rule = (
            LocalSteps(network, job, rng) if ppo.local_steps else PlainGradient(network, ppo)
        )
        self._failures_in_a_row = 0
        self.plain = self._rule.plain

    def descend(self, batch: Batch) -> tuple[float, Floats]:
        """An overflow costs only its batch, but a model that always overflows ends the run."""
        try:
            loss, update = self._rule.loss_and_update(batch)
        except FloatingPointError as error:
            self._failures_in_a_row += 1
            if self._failures_in_a_row < MAX_FAILURES_IN_A_ROW:
                return 0.0, np.zeros_like(self._weights)
            raise RunError(
                f"job '{self._label}' got no finite gradient from {MAX_FAILURES_IN_A_ROW} "
                f"rollouts in a row, the last giving {error}; check the model and the rewards' size"
            ) from None
        self._failures_in_a_row = 0
        return loss, update


class PlainGradient:
    plain = True

    def __init__(self, network: Network, ppo: PpoSettings) -> None:
        self._network = network
        self._max_norm = ppo.max_gradient_norm

    def loss_and_update(self, batch: Batch) -> tuple[float, Floats]:
        """Raises FloatingPointError rather than give anything that is not finite."""
        with np.errstate(all="ignore"):
            loss, gradient = self._network.loss_and_gradient(batch)
            norm = float(np.linalg.norm(gradient.astype(np.float64)))
        if not math.isfinite(loss + norm):
            raise FloatingPointError(f"a loss of {loss} with a gradient of norm {norm}")
        if norm > self._max_norm:
            gradient *= self._max_norm / norm
        return loss, gradient


class LocalSteps:
    """Adam's averages last from one update to the next, as they do in ordinary PPO."""

    plain = False

    def __init__(self, network: Network, job: Job, rng: np.random.Generator) -> None:
        self._weights = network.weights
        self._gradient = PlainGradient(network, job.ppo)
        self._ppo = job.ppo
        # Generators' batches vary in size, so minibatches grow until every row is learnt from.
        self._most_pieces = job.ppo.local_steps if job.generators else sys.maxsize
        self._rng = rng
        self._mean = np.zeros_like(network.weights)
        self._mean_square = np.zeros_like(network.weights)
        self._steps = 0

    def loss_and_update(self, batch: Batch) -> tuple[float, Floats]:
        before = self._weights.copy()
        losses = []
        for minibatch in islice(self._minibatches(batch), self._ppo.local_steps):
            loss, gradient = self._gradient.loss_and_update(minibatch)
            self._step(gradient)
            losses.append(loss)
        return fmean(losses), before - self._weights

    def _minibatches(self, batch: Batch) -> Iterator[Batch]:
        """Epoch after epoch, each in a new order and cut evenly, so that none is a stub."""
        rows = len(batch.returns)
        pieces = min(math.ceil(rows / (self._ppo.minibatch or rows)), self._most_pieces)
        while True:
            for chosen in np.array_split(self._rng.permutation(rows), pieces):
                yield Batch(*(column[chosen] for column in batch))

    def _step(self, gradient: Floats) -> None:
        self._steps += 1
        self._mean += (1 - _BETA1) * (gradient - self._mean)
        self._mean_square += (1 - _BETA2) * (np.square(gradient) - self._mean_square)
        rate = self._ppo.local_learning_rate / (1 - _BETA1**self._steps)
        spread = np.sqrt(self._mean_square / (1 - _BETA2**self._steps))
        self._weights -= rate * self._mean / (spread + _EPSILON)
