"""Steps the master weights one shard at a time, so that no shard waits for another."""

from dataclasses import replace
from math import inf, sqrt

import numpy as np

from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import InputError
from olaf_core.experiment import Job
from olaf_core.native import pointer_to
from olaf_core.shards import Sharding
from olaf_core.wire.segments import Segment, swapped
from olaf_switch.native.memory import Singles, Struct, Words

_DEFAULT_RATES = {"adam": 1e-3, "sgd": 0.25}
_EPSILON = 1e-6


def learning_rate_of(job: Job) -> float:
    return job.server.learning_rate or _DEFAULT_RATES[_kind_of(job)]


def _kind_of(job: Job) -> str:
    return job.server.optimiser or ("sgd" if job.ppo.local_steps else "adam")


class OptimiserState(Struct):
    weights: Singles
    momentum: Singles
    mean_square: Singles
    steps: Words
    parameters: int
    shard_values: int
    is_adam: int
    rate: float
    beta1: float
    beta2: float
    max_trusted: int
    halve_rate_after: float


def step(state: OptimiserState, segment: Segment, staleness: int, env_steps: int) -> None:
    """Descend along the mean of a segment's contributors, `staleness` steps after they read.

    A mean of more contributors is less noisy, and a stale one points less surely downhill.
    """
    trust = sqrt(min(segment.contributors, state.max_trusted) / (1 + staleness))
    rate = state.rate * trust / (1 + env_steps / state.halve_rate_after)
    state.steps[segment.shard] += 1
    first = segment.shard * state.shard_values
    length = min(state.shard_values, state.parameters - first)
    if state.is_adam:
        _adam(state, segment, first, length, rate)
    else:
        _sgd(state.weights + first, segment, length, rate)


def _sgd(weights: Singles, segment: Segment, length: int, rate: float) -> None:
    lanes = segment.lanes
    bias = segment.bias
    unit = _unit_of_mean(segment)
    for index in range(length):
        weights[index] -= rate * unit * (swapped(lanes[index]) - bias)


def _adam(state: OptimiserState, segment: Segment, first: int, length: int, rate: float) -> None:
    # Read ahead of the loop, which could not be vectorised if it might change them.
    weights = state.weights + first
    momentum = state.momentum + first
    mean_square = state.mean_square + first
    lanes = segment.lanes
    bias = segment.bias
    unit = _unit_of_mean(segment)
    beta1 = state.beta1
    beta2 = state.beta2
    rate /= 1 - beta1 ** state.steps[segment.shard]
    correction = 1 / (1 - beta2 ** state.steps[segment.shard])
    for index in range(length):
        gradient = unit * (swapped(lanes[index]) - bias)
        mean = beta1 * momentum[index] + (1 - beta1) * gradient
        square = beta2 * mean_square[index] + (1 - beta2) * gradient * gradient
        momentum[index] = mean
        mean_square[index] = square
        weights[index] -= rate * mean / (sqrt(square * correction) + _EPSILON)


def _unit_of_mean(segment: Segment) -> float:
    return 2.0**segment.scale / segment.contributors


class ShardOptimiser:
    def __init__(self, job: Job, sharding: Sharding, start: Checkpoint) -> None:
        arrays = start.weights, start.momentum, start.mean_square
        if any(array.shape != (sharding.shape.parameters,) for array in arrays):
            raise InputError(
                f"the checkpoint is not of a model of {sharding.shape.parameters} weights; "
                "use the plan that it was made with"
            )
        self.weights, self._momentum, self._mean_square = (a.astype(np.float32) for a in arrays)
        # Resized, since a run may be resumed on a network whose shards are of another size.
        self.steps = np.resize(start.shard_steps, sharding.shards).astype(np.int64)
        self.state = state = OptimiserState.allocate()
        state.weights = pointer_to(Singles, self.weights)
        state.steps = pointer_to(Words, self.steps)
        state.momentum = pointer_to(Singles, self._momentum)
        state.mean_square = pointer_to(Singles, self._mean_square)
        state.parameters, state.shard_values = sharding.shape.parameters, sharding.values
        state.is_adam, state.rate = _kind_of(job) == "adam", learning_rate_of(job)
        state.beta1, state.beta2 = job.server.beta1, job.server.beta2
        state.max_trusted = job.server.max_trusted
        state.halve_rate_after = job.server.halve_rate_after or inf

    def save_into(self, checkpoint: Checkpoint) -> Checkpoint:
        return replace(
            checkpoint,
            weights=self.weights.copy(),
            momentum=self._momentum.copy(),
            mean_square=self._mean_square.copy(),
            shard_steps=self.steps.copy(),
        )
