"""The two sets of settings that Stable-Baselines3 runs with."""

import math
from dataclasses import dataclass, field
from typing import Any

from olaf_core.experiment import Job
from olaf_ps.optimiser import learning_rate_of


@dataclass(frozen=True)
class Recipe:
    envs: int
    ppo: dict[str, Any]
    """Arguments of `PPO`. A schedule is given the share of `timesteps` that is left."""
    timesteps: int
    normalise: dict[str, Any] = field(default_factory=dict)
    """Arguments of `VecNormalize`, which is left out if there are none."""


# From hyperparams/ppo.yml of DLR-RM/rl-baselines3-zoo. Its budgets matter to a schedule alone,
# so where there is none, a run may go on for longer than the Zoo's million steps.
_ZOO = {
    "CartPole-v1": Recipe(
        envs=8,
        timesteps=100_000,
        ppo={
            "n_steps": 32,
            "batch_size": 256,
            "n_epochs": 20,
            "gamma": 0.98,
            "gae_lambda": 0.8,
            "learning_rate": lambda left: 0.001 * max(left, 0),
            "clip_range": lambda left: 0.2 * max(left, 0),
        },
    ),
    "Acrobot-v1": Recipe(
        envs=16,
        timesteps=3_000_000,
        ppo={"n_steps": 256, "n_epochs": 4, "gamma": 0.99, "gae_lambda": 0.94},
        normalise={"gamma": 0.99},
    ),
    "LunarLander-v3": Recipe(
        envs=16,
        timesteps=3_000_000,
        ppo={
            "n_steps": 1024,
            "batch_size": 64,
            "n_epochs": 4,
            "gamma": 0.999,
            "gae_lambda": 0.98,
            "ent_coef": 0.01,
        },
    ),
}


def zoo(job: Job) -> Recipe:
    return _ZOO[job.env]


def like_ours(job: Job) -> Recipe:
    """All workers' envs in one batch, and an Adam step for each worker's worth of transitions."""
    ppo, server, workers = job.ppo, job.server, len(job.clusters) * job.workers
    assert not ppo.local_steps, "only settings that send gradients are mapped"
    # The server damps a gradient by its staleness, which is about a step of each other worker.
    rate = learning_rate_of(job) / math.sqrt(workers)
    halvings = job.max_steps / (server.halve_rate_after or math.inf)
    return Recipe(
        envs=workers * ppo.envs,
        timesteps=job.max_steps,
        ppo={
            "n_steps": ppo.steps,
            "batch_size": ppo.envs * ppo.steps,
            "n_epochs": 1,
            "gamma": ppo.gamma,
            "gae_lambda": ppo.gae_lambda,
            "learning_rate": lambda left: rate / (1 + (1 - left) * halvings),
            "clip_range": ppo.clip_range,
            "normalize_advantage": ppo.normalise_advantages,
            "ent_coef": ppo.entropy_coefficient,
            "vf_coef": ppo.value_coefficient,
            "max_grad_norm": ppo.max_gradient_norm,
            "policy_kwargs": {
                "net_arch": list(job.model.hidden),
                "optimizer_kwargs": {"betas": (server.beta1, server.beta2), "eps": 1e-6},
            },
        },
        normalise={
            "norm_obs": job.model.normalise_observations,
            "norm_reward": ppo.normalise_rewards,
            "gamma": ppo.gamma,
        },
    )


RECIPES = {"sb3-ours": like_ours, "sb3-zoo": zoo}
