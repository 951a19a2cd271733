from contextlib import closing

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from olaf_core.errors import InputError, RunError
from olaf_workers.learning import evaluate, initial_model, make_learner, resolve
from olaf_workers.learning.threads import one_thread
from tests.workers.learning.fixtures import job_for, one_lesson, train
from tests.workers.learning.models import MODULE


def job_with(name, args=None, env="Parrot", **settings):
    return job_for(env, model={"name": f"{MODULE}:{name}", "args": args or {}}, **settings)


def test_a_users_model_is_built_with_its_arguments_and_learns():
    job = job_with("Small", {"width": 5}, ppo={"local_steps": 4, "local_learning_rate": 0.02})
    assert initial_model(job, 0).shape.parameters == 3 * 5 + 6 * 3 + 6
    assert evaluate(job, train(job, updates=10, rate=1), 10, 0) == [1] * 10


def test_a_model_gets_observations_nested_as_the_env_gives_them():
    job = job_with("Nested", env="Sampler", env_args={"observations": "everything"})
    assert one_lesson(job).update.any()


def test_every_worker_computes_the_same_despite_dropout_and_frozen_random_weights():
    job = job_with("Awkward")
    model, updates = initial_model(job, 3), []
    for state_of_the_process in (1, 2):
        torch.manual_seed(state_of_the_process)
        updates.append(one_lesson(job, model).update)
    np.testing.assert_array_equal(*updates)
    assert len(model.weights) == 9 * 3 + 9 + 2


def test_the_seed_decides_the_initial_weights():
    first, again, other = (initial_model(job_with("Small"), seed).weights for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("Smal", {}, "did you mean 'Small'"),
        ("Small", {"depth": 2}, "unexpected keyword argument 'depth'"),
        ("NoCritic", {}, r"gave \(3, 3\) .* and values of \(3,\)"),
        ("BatchNormed", {}, "use LayerNorm"),
    ],
)
def test_a_model_that_breaks_the_contract_is_refused_before_training(name, args, message):
    with pytest.raises(InputError, match=message):
        resolve(job_with(name, args))


def test_a_model_that_gives_nan_is_blamed_and_not_the_env():
    with pytest.raises(RunError, match=r"the model .* gave NaN"):
        one_lesson(job_with("GivesNan"))


@pytest.mark.parametrize("local_steps", [0, 3])
def test_one_nan_gradient_never_comes_out_and_learning_goes_on(local_steps):
    job = job_with("NanGradient", {"times": 1}, ppo={"local_steps": local_steps})
    with closing(make_learner(job, 0)) as learner:
        spoilt, sound = (learner.learn(initial_model(job, 0)) for _ in range(2))
    assert not spoilt.update.any()
    assert np.isfinite([spoilt.loss, *sound.update]).all()
    assert sound.update.any()


def test_nothing_but_nan_gradients_ends_the_run():
    with pytest.raises(RunError, match="no finite gradient"):
        train(job_with("NanGradient", {"times": 99}), updates=5, rate=1)


def test_torch_runs_on_one_thread_and_gets_its_threads_back():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        job = job_with("CountsThreads")
        one_lesson(job)
        evaluate(job, initial_model(job, 0), 1, 0)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_blas_runs_on_one_thread():
    with threadpool_limits(2, "blas"), one_thread():
        pools = [pool for pool in threadpool_info() if "numpy" in pool["filepath"]]
    assert all(pool["num_threads"] == 1 for pool in pools)
