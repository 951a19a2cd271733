from contextlib import closing

import numpy as np
import pytest

from olaf_core.errors import InputError
from olaf_core.experiment import Job
from olaf_workers.learning import evaluate, initial_model, make_learner
from tests.workers.learning.fixtures import job_for, one_lesson, random_model, train

LOCAL = {"envs": 2, "steps": 32, "local_steps": 8, "local_learning_rate": 0.003}


def test_local_steps_learn_cartpole():
    job = Job(
        env="CartPole-v1", ppo={"envs": 8, "gamma": 0.98, "gae_lambda": 0.8, "local_steps": 8}
    )
    assert np.mean(evaluate(job, initial_model(job, 0), 5, 0)) < 30
    assert np.mean(evaluate(job, train(job, updates=40, rate=1), 5, 0)) > 100


def test_plain_gradients_are_descent_directions():
    job = job_for("Parrot")
    assert evaluate(job, train(job, updates=20, rate=0.1), 10, 0) == [1] * 10


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        ("discrete", "box"),
        ("discrete", "multi_discrete"),
        ("discrete", "multi_binary"),
        ("image", "discrete"),
    ],
)
def test_each_kind_of_space_is_learned(observations, actions):
    job = job_for("Parrot", env_args={"observations": observations, "actions": actions}, ppo=LOCAL)
    assert min(evaluate(job, train(job, updates=20, rate=1), 10, 0)) > 0.85


def test_a_gradient_is_clipped_and_a_small_one_is_not_stretched():
    def norm(limit):
        return np.linalg.norm(one_lesson(Job(ppo={"max_gradient_norm": limit})).update)

    assert norm(0.01) == pytest.approx(0.01, rel=1e-4)
    assert norm(1e6) == norm(1e7) > 1


def test_local_steps_send_the_change_that_torchs_adam_makes():
    import torch

    ppo = {"max_gradient_norm": 0.5, "local_learning_rate": 0.01}
    gradient = one_lesson(Job(ppo=ppo))
    change = one_lesson(Job(ppo={**ppo, "local_steps": 1}))
    weights = torch.zeros(len(gradient.update), requires_grad=True)
    weights.grad = torch.from_numpy(gradient.update)
    torch.optim.Adam([weights], lr=0.01, eps=1e-5).step()
    assert (gradient.plain, change.plain) == (True, False)
    np.testing.assert_allclose(change.update, -weights.detach(), atol=2e-5)


def test_learning_leaves_the_given_model_as_it_was():
    job = Job(ppo=LOCAL)
    model = random_model(job)
    one_lesson(job, model)
    np.testing.assert_array_equal(model.view(), random_model(job).view())


def test_the_reward_is_unknown_until_an_episode_ends_and_episodes_span_rollouts():
    job = job_for("Counter", env_args={"length": 6}, ppo={"envs": 3, "steps": 4})
    with closing(make_learner(job, 0)) as learner:
        first, second = (learner.learn(initial_model(job, 0)) for _ in range(2))
    assert (first.reward, first.episodes, first.env_steps) == (None, 0, 12)
    assert (second.reward, second.episodes, second.env_steps) == (6, 3, 12)


def test_the_seed_decides_the_lesson():
    first, again, other = (one_lesson(Job(), seed=seed).update for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("ppo", [{"envs": 1, "steps": 1}, {"local_steps": 3, "minibatch": 1}])
def test_a_batch_of_one_still_teaches_the_actor(ppo):
    update = one_lesson(Job(ppo=ppo)).update
    assert np.isfinite(update).all()
    assert update[:256].any()


def test_a_model_of_another_job_is_refused():
    with pytest.raises(InputError, match="the env and settings that it was trained with"):
        one_lesson(Job(env="Acrobot-v1"), initial_model(Job(), 0))
