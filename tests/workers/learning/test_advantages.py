"""The critic here is V(s) = 10 + steps taken, so each expected return can be worked by hand."""

import numpy as np
import pytest

from olaf_core.model import Model
from olaf_workers.learning.advantages import make_batch
from olaf_workers.learning.policy import Policy
from olaf_workers.learning.rollout import Collector
from tests.workers.learning.fixtures import job_for


def batch_of(env_args, **ppo):
    job = job_for(
        "Counter",
        env_args=env_args,
        model={"hidden": [], "normalise_observations": False},
        ppo={"envs": 1, "steps": 4, "gamma": 0.5, "gae_lambda": 0, "normalise_rewards": False}
        | ppo,
    )
    collector = Collector(job, np.random.default_rng(0))
    policy = Policy(job, collector.layout)
    policy.load(Model(np.float32([0, 0, 0, 0, 1, 10]), np.float32([]), np.float32([])))
    return make_batch(collector.collect(policy), policy, job.ppo)


def test_a_time_limit_bootstraps_from_the_true_last_observation():
    assert list(batch_of({"max_episode_steps": 3}).returns) == [6.5, 7, 7.5, 6.5]


def test_nothing_follows_a_terminal_state():
    assert list(batch_of({"length": 3}).returns) == [6.5, 7, 1, 6.5]


def test_a_terminal_state_on_the_time_limit_is_terminal():
    assert batch_of({"length": 3, "max_episode_steps": 3}).returns[2] == 1


def test_a_reset_is_not_a_transition():
    assert list(batch_of({"length": 3}).observations[:, 0]) == [0, 1, 2, 0]


def test_lambda_one_gives_discounted_sums_that_stop_at_each_episodes_end():
    batch = batch_of({"length": 3}, gae_lambda=1, normalise_advantages=False)
    assert list(batch.returns) == [1.75, 1.5, 1, 6.5]
    assert list(batch.advantages) == [1.75 - 10, 1.5 - 11, 1 - 12, 6.5 - 10]


def test_advantages_are_normalised():
    advantages = batch_of({"length": 3}).advantages
    assert (advantages.mean(), advantages.std()) == pytest.approx((0, 1), abs=1e-6)
