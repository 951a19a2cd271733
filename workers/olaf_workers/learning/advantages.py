"""Turns a rollout into a batch for the loss, by generalised advantage estimation."""

import numpy as np

from olaf_core.experiment.learning import PpoSettings
from olaf_core.model import Floats
from olaf_workers.learning.network import Batch
from olaf_workers.learning.policy import Policy
from olaf_workers.learning.rollout import Rollout


def make_batch(rollout: Rollout, policy: Policy, ppo: PpoSettings) -> Batch:
    steps, envs = rollout.rewards.shape
    observations = policy.normaliser.observations(
        rollout.observations.reshape(steps * envs + envs, -1)
    )
    values = policy.network.values(observations).reshape(steps + 1, envs)
    following = next_values(rollout, values, policy)
    surprises = policy.normaliser.rewards(rollout.rewards) + ppo.gamma * following - values[:-1]
    advantages = sum_ahead(surprises, np.where(rollout.ended, 0, ppo.gamma * ppo.gae_lambda))
    returns = advantages + values[:-1]
    if ppo.normalise_advantages:
        advantages = normalised(advantages)

    observations, actions = observations[:-envs], rollout.actions.reshape(steps * envs, -1)
    log_probabilities = policy.distribution.log_probability(
        policy.network.outputs(observations),
        policy.distribution.log_std(policy.network.weights),
        actions,
    )
    return Batch(observations, actions, log_probabilities, advantages.ravel(), returns.ravel())


def normalised(advantages: Floats) -> Floats:
    """One alone is left as it is, since it would become zero."""
    if advantages.size > 1:
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    return advantages


def next_values(rollout: Rollout, values: Floats, policy: Policy) -> Floats:
    """Nothing follows a terminal state, but a time limit only hides what would have followed."""
    following = np.where(rollout.ended, np.float32(0), values[1:])
    if rollout.cut_short:
        last_seen = policy.normaliser.observations(np.stack(list(rollout.cut_short.values())))
        for at, value in zip(rollout.cut_short, policy.network.values(last_seen), strict=True):
            following[at] = value
    return following


def sum_ahead(surprises: Floats, decays: Floats) -> Floats:
    """On Python's floats, since a numpy call for each step would take ten times as long."""
    envs = surprises.shape[1]
    sums, factors = surprises.ravel().tolist(), decays.ravel().tolist()
    for index in reversed(range(len(sums) - envs)):
        sums[index] += factors[index] * sums[index + envs]
    return np.array(sums, np.float32).reshape(surprises.shape)
