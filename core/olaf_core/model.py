"""A model as the roles see it: flat weights, and the statistics that normalise its inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bits = NDArray[np.uint16]
_CACHED_WEIGHTS = 2**14  # So many are rounded at a time, which keeps the temporaries in the cache.


@dataclass(frozen=True)
class ModelShape:
    """How many weights a model has, and how many quantities it normalises."""

    parameters: int
    statistics: int = 0

    @property
    def elements(self) -> int:
        """The length of the view: a weight takes one element, a mean or a variance two."""
        return self.parameters + 4 * self.statistics


@dataclass(frozen=True)
class Moments:
    """Counts and sums of the normalised quantities. They add up over batches and workers."""

    count: float
    total: NDArray[np.float64]
    squares: NDArray[np.float64]

    @classmethod
    def empty(cls, statistics: int) -> Self:
        return cls(0.0, np.zeros(statistics), np.zeros(statistics))

    @classmethod
    def of(cls, samples: NDArray[np.floating]) -> Self:
        """The moments of one sample per row."""
        wide = samples.astype(np.float64)
        return cls(float(len(wide)), wide.sum(axis=0), np.square(wide).sum(axis=0))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.count + other.count, self.total + other.total, self.squares + other.squares
        )

    def mean_and_variance(self) -> tuple[Floats, Floats]:
        """Counts one sample of variance 1 too, so that no variance is ever zero."""
        mean = self.total / max(self.count, 1)
        variance = (self.squares - self.total * mean + 1) / (self.count + 1)
        return mean.astype(np.float32), np.maximum(variance, 1e-12).astype(np.float32)


@dataclass(frozen=True)
class Model:
    """Everything that a policy needs to act."""

    weights: Floats
    mean: Floats
    variance: Floats

    @property
    def shape(self) -> ModelShape:
        return ModelShape(len(self.weights), len(self.mean))

    def view(self) -> Bits:
        """What the server publishes: the weights as bfloat16, then the statistics as float32."""
        bits, statistics = self.weights.view(np.uint32), np.concatenate([self.mean, self.variance])
        view = np.empty(len(bits) + 2 * len(statistics), np.uint16)
        weights, view[len(bits) :] = view[: len(bits)], statistics.view(np.uint16)
        for start in range(0, len(bits), _CACHED_WEIGHTS):
            some = bits[start : start + _CACHED_WEIGHTS]
            nearest_even = (some + 0x7FFF + ((some >> 16) & 1)) >> 16
            weights[start : start + _CACHED_WEIGHTS] = nearest_even
        return view

    @classmethod
    def from_view(cls, view: Bits, shape: ModelShape) -> Self:
        weights = np.left_shift(view[: shape.parameters], 16, dtype=np.uint32).view(np.float32)
        mean, variance = view[shape.parameters :].copy().view(np.float32).reshape(2, -1)
        return cls(weights, mean, variance)
