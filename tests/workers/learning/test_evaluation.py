from itertools import count

import numpy as np
import pytest

from olaf_core.experiment import Job
from olaf_workers.learning import evaluate, evaluation, initial_model
from tests.workers.learning.fixtures import Sampler, job_for, random_model, with_variance


def returns_of(job, episodes, seed=0, **options):
    return evaluate(job, initial_model(job, 0), episodes, seed, **options)


def test_short_episodes_are_not_favoured():
    returns = [each for seed in range(10) for each in returns_of(job_for("ShortOrLong"), 20, seed)]
    assert len(returns) == 200
    assert returns.count(50) == pytest.approx(100, abs=20)


def test_an_episode_depends_on_the_seed_and_not_on_the_others_played_with_it():
    job = Job(env="CartPole-v1")
    model = random_model(job)
    many = evaluate(job, model, 40, seed=1)
    assert evaluate(job, model, 3, seed=1) == many[:3]
    assert evaluate(job, model, 40, seed=2) != many


def test_actions_depend_only_on_the_observation_and_the_models_statistics():
    job = job_for("Parrot", env_args={"observations": "box", "actions": "box"})
    model = with_variance(initial_model(job, 0), 1)
    model.mean[0] = 1000.5
    returns = set(np.round(evaluate(job, model, 50, 0), 5))
    assert len(returns) <= 2
    assert returns != set(np.round(evaluate(job, with_variance(model, 100), 50, 0), 5))


def test_an_env_without_a_time_limit_is_cut_off():
    assert returns_of(job_for("Counter"), 1) == [evaluation.STEPS_WITHOUT_A_TIME_LIMIT]


def test_a_longer_time_limit_is_respected(monkeypatch):
    monkeypatch.setattr(evaluation, "STEPS_WITHOUT_A_TIME_LIMIT", 10)
    assert returns_of(job_for("Counter", env_args={"max_episode_steps": 25}), 1) == [25]


def test_a_cancelled_evaluation_stops_at_once_and_gives_no_returns():
    calls = count()
    Sampler.played.clear()
    assert returns_of(job_for("Sampler"), 100, cancelled=lambda: next(calls) == 7) == []
    assert len(Sampler.played) == 7 * evaluation.MAX_ENVS
