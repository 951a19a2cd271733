"""PPO's loss: equations 7 and 9 of Schulman et al., "Proximal Policy Optimization Algorithms"."""

from typing import NamedTuple

import torch
from torch import Tensor

from olaf_core.experiment.learning import PpoSettings
from olaf_workers.learning.distribution import HALF_LOG_TWO_PI, Distribution
from olaf_workers.learning.network import Batch


class Prediction(NamedTuple):
    outputs: Tensor
    values: Tensor
    log_std: Tensor


def ppo_loss(
    prediction: Prediction, batch: Batch, distribution: Distribution, ppo: PpoSettings
) -> Tensor:
    actions, old_log_probability, advantage, returns = (
        torch.as_tensor(column, device=prediction.outputs.device) for column in batch[1:]
    )
    log_probability, entropy = _log_probability_and_entropy(prediction, actions, distribution)

    ratio = torch.exp(log_probability - old_log_probability)
    clipped_ratio = ratio.clamp(1 - ppo.clip_range, 1 + ppo.clip_range)
    surrogate = torch.minimum(ratio * advantage, clipped_ratio * advantage)
    value_error = (prediction.values - returns).square()
    objective = surrogate - ppo.value_coefficient * value_error + ppo.entropy_coefficient * entropy
    return -objective.mean()


def _log_probability_and_entropy(
    prediction: Prediction, actions: Tensor, distribution: Distribution
) -> tuple[Tensor, Tensor]:
    """The parts of an action are independent, so both are sums over its choices and its reals."""
    outputs, _, log_std = prediction
    logits = outputs[:, torch.as_tensor(distribution.columns, device=outputs.device)]
    padding = torch.as_tensor(distribution.padding, device=outputs.device)
    log_softmax = (logits + padding).log_softmax(dim=2)
    chosen = actions[:, : distribution.choices, None].long()
    of_choices = log_softmax.gather(2, chosen).sum(dim=(1, 2))
    entropy_of_choices = -(log_softmax.exp() * log_softmax).sum(dim=(1, 2))

    means = outputs[:, distribution.first_mean :]
    deviations = (actions[:, distribution.choices :] - means) / log_std.exp()
    of_reals = -(0.5 * deviations.square() + log_std + HALF_LOG_TWO_PI).sum(dim=1)
    entropy_of_reals = (log_std + 0.5 + HALF_LOG_TWO_PI).sum()
    return of_choices + of_reals, entropy_of_choices + entropy_of_reals
