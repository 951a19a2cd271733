"""Turns a model's outputs into actions: a softmax for each choice, a Gaussian for each real."""

import math

import numpy as np

from olaf_core.model import Floats
from olaf_workers.learning.task.actions import ActionLayout

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_IMPOSSIBLE = -1e30  # Finite, so that its probability times its logarithm is 0 and not NaN.


class Distribution:
    """All choices are worked on at once, as a table padded to the one with the most options."""

    def __init__(self, actions: ActionLayout) -> None:
        sizes = np.array(actions.choices, dtype=np.int64)
        options = np.arange(max(actions.choices, default=1))
        self.choices = len(sizes)
        self.reals = actions.reals
        self.first_mean = actions.outputs - actions.reals
        self.exists = options < sizes[:, None]
        self.columns = np.where(self.exists, (sizes.cumsum() - sizes)[:, None] + options, 0)
        self.padding = np.where(self.exists, 0, _IMPOSSIBLE).astype(np.float32)

    def log_std(self, weights: Floats) -> Floats:
        """The Gaussians' widths do not depend on the state. They are the last of the weights."""
        return weights[len(weights) - self.reals :]

    def noise(self, rng: np.random.Generator, shape: tuple[int, ...], weights: Floats) -> Floats:
        """What makes `best` draw a sample when added to outputs: Gumbel noise, and Gaussian."""
        gumbel = rng.gumbel(size=(*shape, self.first_mean))
        gaussian = rng.normal(size=(*shape, self.reals)) * np.exp(self.log_std(weights))
        return np.concatenate([gumbel, gaussian], axis=-1, dtype=np.float32)

    def best(self, outputs: Floats) -> Floats:
        """The most likely action of each row."""
        actions = np.empty((len(outputs), self.choices + self.reals), np.float32)
        if self.choices:
            actions[:, : self.choices] = self._logits(outputs).argmax(axis=2)
        actions[:, self.choices :] = outputs[:, self.first_mean :]
        return actions

    def log_softmax(self, outputs: Floats) -> Floats:
        """The log-probability of each row, choice and option."""
        logits = self._logits(outputs)
        logits -= logits.max(axis=2, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=2, keepdims=True))
        return logits

    def chosen(self, actions: Floats) -> Floats:
        """1 for the option that each row and choice took, else 0."""
        taken = actions[:, : self.choices, None] == np.arange(self.exists.shape[1])
        return np.asarray(taken, np.float32)

    def deviations(self, outputs: Floats, log_std: Floats, actions: Floats) -> Floats:
        """How many standard deviations each real number lies above its mean."""
        deviations = actions[:, self.choices :] - outputs[:, self.first_mean :]
        deviations *= np.exp(-log_std)
        return deviations

    def log_probability(self, outputs: Floats, log_std: Floats, actions: Floats) -> Floats:
        total = np.zeros(len(outputs), np.float32)
        if self.choices:
            total += (self.log_softmax(outputs) * self.chosen(actions)).sum(axis=(1, 2))
        if self.reals:
            deviations = self.deviations(outputs, log_std, actions)
            total -= (0.5 * deviations**2 + log_std + HALF_LOG_TWO_PI).sum(axis=1)
        return total

    def _logits(self, outputs: Floats) -> Floats:
        return outputs.take(self.columns, axis=1) + self.padding
