"""PPO's loss with its derivatives written out. `pytorch/loss.py` is the reference for both."""

from typing import NamedTuple

import numpy as np

from olaf_core.experiment.learning import PpoSettings
from olaf_core.model import Floats
from olaf_workers.learning.distribution import HALF_LOG_TWO_PI, Distribution
from olaf_workers.learning.network import Batch


class ActorSlopes(NamedTuple):
    """The derivatives of the loss."""

    outputs: Floats
    log_std: Floats


def critic_loss(values: Floats, batch: Batch, ppo: PpoSettings) -> tuple[float, Floats]:
    """The critic's share of the loss, and its derivative by each value."""
    errors = values - batch.returns[:, None]
    weight = ppo.value_coefficient / len(errors)
    return weight * float(np.vdot(errors, errors)), 2 * weight * errors


def actor_loss(
    outputs: Floats, log_std: Floats, batch: Batch, distribution: Distribution, ppo: PpoSettings
) -> tuple[float, ActorSlopes]:
    rows = len(outputs)
    log_probabilities = distribution.log_probability(outputs, log_std, batch.actions)
    ratio = np.exp(log_probabilities - batch.log_probabilities)
    gain = ratio * batch.advantages
    clipped_gain = ratio.clip(1 - ppo.clip_range, 1 + ppo.clip_range) * batch.advantages
    loss = -float(np.minimum(gain, clipped_gain).sum()) / rows
    # The derivative by each log-probability. Where the clipped gain is the lesser, it is flat.
    pull = (gain * (gain <= clipped_gain) / -rows)[:, None]

    slopes = ActorSlopes(np.empty_like(outputs), np.empty_like(log_std))
    if distribution.choices:
        log_softmax = distribution.log_softmax(outputs)
        softmax = np.exp(log_softmax)
        entropy = -(softmax * log_softmax).sum(axis=2, keepdims=True)
        loss -= ppo.entropy_coefficient * float(entropy.sum()) / rows
        by_logit = pull[:, None] * (distribution.chosen(batch.actions) - softmax)
        by_logit += ppo.entropy_coefficient / rows * softmax * (log_softmax + entropy)
        slopes.outputs[:, : distribution.first_mean] = by_logit[:, distribution.exists]
    if distribution.reals:
        deviations = distribution.deviations(outputs, log_std, batch.actions)
        loss -= ppo.entropy_coefficient * float((log_std + 0.5 + HALF_LOG_TWO_PI).sum())
        slopes.outputs[:, distribution.first_mean :] = pull * deviations * np.exp(-log_std)
        slopes.log_std[:] = (pull * (deviations**2 - 1)).sum(axis=0) - ppo.entropy_coefficient
    return loss, slopes
