"""V-trace: section 4.1 of Espeholt et al., "IMPALA", with the lambda of its remark 2."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from olaf_core.model import Floats

RHO_BAR = 1.0
C_BAR = 1.0


class VTrace(NamedTuple):
    targets: Floats
    """v_s, for the critic."""
    advantages: Floats
    """q_s - V(x_s). When both policies are the same, this is generalised advantage estimation."""
    rhos: Floats
    """The weight of each advantage in the policy gradient."""


def vtrace(
    *,
    log_ratios: Floats,
    rewards: Floats,
    values: Floats,
    next_values: Floats,
    ended: NDArray[np.bool_],
    gamma: float,
    lambda_: float,
) -> VTrace:
    """Arrays go by step and then by trajectory. `log_ratios` are log pi(a|x) - log mu(a|x)."""
    rhos = np.exp(np.minimum(log_ratios, np.log(np.float32(RHO_BAR))))
    cs = lambda_ * np.exp(np.minimum(log_ratios, np.log(np.float32(C_BAR))))
    surprises = rewards + gamma * next_values - values
    deltas = rhos * surprises
    discounts = np.float32(gamma) * ~ended  # No trace leads into the next episode.

    # Remark 1: v_s - V(x_s) = delta_s + gamma c_s (v_{s+1} - V(x_{s+1})).
    corrections = np.zeros((len(values) + 1, values.shape[1]), np.float32)
    for s in reversed(range(len(values))):
        corrections[s] = deltas[s] + discounts[s] * cs[s] * corrections[s + 1]

    # q_s = r_s + gamma (lambda v_{s+1} + (1 - lambda) V(x_{s+1})).
    advantages = surprises + discounts * lambda_ * corrections[1:]
    return VTrace(values + corrections[:-1], advantages, rhos)
