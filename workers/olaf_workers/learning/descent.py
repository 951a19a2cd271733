"""Turns a batch into an update: one clipped gradient, or the change after local Adam steps."""

import math
from collections.abc import Iterator
from itertools import islice
from statistics import fmean

import numpy as np

from olaf_core.experiment.learning import PpoSettings
from olaf_core.model import Floats
from olaf_workers.learning.network import Batch, Network

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-5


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

    def __init__(self, network: Network, ppo: PpoSettings, rng: np.random.Generator) -> None:
        self._weights = network.weights
        self._gradient = PlainGradient(network, ppo)
        self._ppo = ppo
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
        pieces = math.ceil(rows / (self._ppo.minibatch or rows))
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
