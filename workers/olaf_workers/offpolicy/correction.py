"""Turns trajectories of older policies into a batch for PPO's loss.

The loss is that of decoupled PPO (Hilton et al., "Batch size-invariance for policy optimization"):

    pi_prox / mu * min(r A, clip(r) A),  with r = pi / pi_prox

mu played the trajectory, and pi_prox is the worker's model before it learns. The first factor is
positive, so it can go into A, and what remains is the ordinary loss. V-trace truncates that factor,
and gives A and the critic's targets.
"""

from olaf_core.experiment.learning import PpoSettings
from olaf_workers.learning.advantages import next_values, normalised
from olaf_workers.learning.network import Batch
from olaf_workers.learning.policy import Policy
from olaf_workers.offpolicy.vtrace import vtrace
from olaf_workers.trajectories import Trajectories


def corrected_batch(played: Trajectories, policy: Policy, ppo: PpoSettings) -> Batch:
    rollout, network, distribution = played.rollout, policy.network, policy.distribution
    steps, count = rollout.rewards.shape
    rows = policy.normaliser.observations(rollout.observations.reshape((steps + 1) * count, -1))
    values = network.values(rows).reshape(steps + 1, count)
    observations, actions = rows[:-count], rollout.actions.reshape(steps * count, -1)
    proximal = distribution.log_probability(
        network.outputs(observations), distribution.log_std(network.weights), actions
    )
    targets, advantages, rhos = vtrace(
        log_ratios=proximal.reshape(steps, count) - played.log_probabilities,
        rewards=policy.normaliser.rewards(rollout.rewards),
        values=values[:-1],
        next_values=next_values(rollout, values, policy),
        ended=rollout.ended,
        gamma=ppo.gamma,
        lambda_=ppo.gae_lambda,
    )
    if ppo.normalise_advantages:
        advantages = normalised(advantages)
    return Batch(observations, actions, proximal, (rhos * advantages).ravel(), targets.ravel())
