from contextlib import closing

import numpy as np
import pytest

from olaf_workers.learning import initial_model, make_learner
from olaf_workers.learning.normaliser import Normaliser
from olaf_workers.learning.task.layout import read_layout
from tests.workers.learning.fixtures import MODULE, job_for, one_lesson, random_model, with_variance


@pytest.mark.parametrize(
    ("settings", "statistics"),
    [
        ({}, 6),
        ({"ppo": {"normalise_rewards": False}}, 5),
        ({"model": {"normalise_observations": False}}, 1),
    ],
)
def test_only_real_features_and_the_return_have_statistics(settings, statistics):
    job = job_for("Sampler", env_args={"observations": "everything"}, **settings)
    model = initial_model(job, 0)
    assert (list(model.mean), list(model.variance)) == ([0] * statistics, [1] * statistics)
    assert len(one_lesson(job, model).moments.total) == statistics


def test_moments_are_of_one_rollouts_raw_observations_and_discounted_returns():
    job = job_for("Counter", env_args={"length": 3}, ppo={"envs": 1, "steps": 4, "gamma": 0.5})
    with closing(make_learner(job, 0)) as learner:
        first, second = (learner.learn(random_model(job)).moments for _ in range(2))
    assert (first.count, list(first.total)) == (4, [0 + 1 + 2 + 0, 1 + 1.5 + 1.75 + 1])
    assert (second.count, list(second.total)) == (4, [1 + 2 + 0 + 1, 1.5 + 1.75 + 1 + 1.5])


def test_observations_are_scaled_by_the_models_statistics_and_clipped():
    job = job_for("Counter")
    normaliser, model = Normaliser(job, read_layout(job)), with_variance(random_model(job), 4)
    normaliser.load(model)
    scaled = normaliser.observations(model.mean[0] + np.float32([[6], [1000], [-1000]]))
    np.testing.assert_allclose(scaled[:, 0], [3, 10, -10], rtol=1e-5)


def test_rewards_a_thousand_times_larger_teach_the_same_and_are_reported_raw():
    small = job_for("Counter", env_args={"length": 5})
    wrappers = [{"name": f"{MODULE}:pay", "args": {"times": 1000}}]
    large = job_for("Counter", env_args={"length": 5}, wrappers=wrappers)
    model = initial_model(small, 0)
    expected = one_lesson(small, model)
    model.variance[-1] = 1000**2
    lesson = one_lesson(large, model)
    np.testing.assert_allclose(lesson.update, expected.update, atol=1e-5)
    assert lesson.reward == 5000


def test_observations_in_other_units_teach_the_same_given_their_statistics():
    job = job_for("Counter", env_args={"length": 5})
    model = initial_model(job, 0)
    expected = one_lesson(job, model).update
    model.mean[0], model.variance[0] = 500, 100**2
    stretched = job_for("Counter", env_args={"length": 5}, wrappers=[f"{MODULE}:stretch"])
    np.testing.assert_allclose(one_lesson(stretched, model).update, expected, atol=1e-5)
