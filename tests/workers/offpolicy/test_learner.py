from collections import deque
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from olaf_core.experiment import Job
from olaf_core.model import Model, Moments
from olaf_workers.generating.sources import Version
from olaf_workers.learning import evaluate, initial_model
from olaf_workers.offpolicy.learner import OffPolicyLearner
from tests.workers.learning.fixtures import SPACES, job_for, one_lesson, random_model
from tests.workers.offpolicy.played import bundle_of, player_of, received


def assert_lag_of_zero_changes_nothing(job):
    model = random_model(job)
    lesson = OffPolicyLearner(job, 0).learn(model, received(bundle_of(job, model)))
    plain = one_lesson(job, model)
    assert plain.update.any()
    np.testing.assert_allclose(lesson.update, plain.update, atol=1e-4)
    np.testing.assert_allclose(lesson.moments.squares, plain.moments.squares)
    assert (lesson.env_steps, lesson.episodes) == (plain.env_steps, plain.episodes)
    assert (lesson.reward, lesson.plain) == (pytest.approx(plain.reward), plain.plain)


@pytest.mark.parametrize("space", SPACES)
def test_without_lag_each_space_gives_the_lesson_of_a_worker_that_plays(space):
    actions = "discrete" if space in ("image", "everything") else space
    env_args = {"observations": space, "actions": actions}
    assert_lag_of_zero_changes_nothing(job_for("Sampler", env_args=env_args, ppo={"steps": 8}))


@pytest.mark.parametrize(
    "settings",
    [
        {"env_args": {"max_episode_steps": 3}},
        {"model": {"name": "tests.workers.learning.models:Awkward"}},
        {"ppo": {"envs": 1, "steps": 1}},
        {"ppo": {"local_steps": 2, "normalise_advantages": False}},
    ],
    ids=str,
)
def test_without_lag_so_do_time_limits_own_models_and_local_steps(settings):
    assert_lag_of_zero_changes_nothing(job_for("Sampler", **settings))


def test_steps_that_the_policy_would_no_longer_take_teach_nothing():
    job = job_for("Sampler")
    model = random_model(job)
    played = received(bundle_of(job, model))
    unlikely_now = replace(played, log_probabilities=played.log_probabilities + 50)
    assert np.abs(OffPolicyLearner(job, 0).learn(model, unlikely_now).update).max() < 1e-6


def test_the_critic_learns_the_value_of_the_present_policy_and_not_of_the_one_that_played():
    """Two of three actions are wrong. The player picks at random, the learner nearly never errs."""
    ppo = {"envs": 8, "steps": 64, "normalise_rewards": False, "max_gradient_norm": 100}
    job = job_for("Parrot", model={"hidden": []}, ppo=ppo)
    blank = replace(initial_model(job, 0), weights=np.zeros(12, np.float32))
    played, right = received(bundle_of(job, blank)), [0, 9, 0, 0, 9, 0, 0, 0, 0]

    def slope_at(value):
        model = replace(blank, weights=np.float32([*right, 0, 0, value]))
        return OffPolicyLearner(job, 0).learn(model, played).update[-1]

    assert played.rollout.rewards.mean() == pytest.approx(1 / 3, abs=0.1)
    assert slope_at(0.95) < 0 < slope_at(1.05)


def test_cartpole_is_learned_from_a_model_that_is_five_updates_old():
    job = Job(ppo={"envs": 8, "gamma": 0.98, "gae_lambda": 0.8, "local_steps": 8})
    models, learner = deque([initial_model(job, 0)], maxlen=6), OffPolicyLearner(job, 0)
    moments = Moments.empty(models[0].shape.statistics)
    with closing(player_of(job)) as player:
        for _ in range(50):
            lesson = learner.learn(models[-1], received(player.play(Version(0, 1, models[0]))))
            moments += lesson.moments
            models.append(Model(models[-1].weights - lesson.update, *moments.mean_and_variance()))
    assert np.mean(evaluate(job, models[-1], 5, 0)) > 100
