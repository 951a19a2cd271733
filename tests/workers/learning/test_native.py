import subprocess
import sys

import numpy as np
import pytest

from olaf_core.errors import InputError
from olaf_workers.learning import resolve
from olaf_workers.learning.distribution import Distribution
from olaf_workers.learning.native.network import NativeNetwork
from olaf_workers.learning.network import Batch
from olaf_workers.learning.pytorch.network import TorchNetwork
from olaf_workers.learning.task.layout import read_layout
from tests.workers.learning.fixtures import job_for, one_lesson, random_model

PPO = {"entropy_coefficient": 0.3, "value_coefficient": 0.7, "clip_range": 0.1}


@pytest.mark.parametrize("hidden", [[], [7], [16, 8, 4]])
@pytest.mark.parametrize("actions", ["box", "discrete", "multi_discrete", "multi_binary", "dict"])
def test_the_native_gradient_matches_autograd(actions, hidden):
    job = job_for("Sampler", env_args={"actions": actions}, model={"hidden": hidden}, ppo=PPO)
    layout, rng = read_layout(job), np.random.default_rng(0)
    native, reference = NativeNetwork(job, layout), TorchNetwork(job, layout)
    native.weights[:] = reference.weights[:] = rng.normal(0, 0.5, len(native.weights))

    distribution, rows = Distribution(layout.actions), rng.standard_normal((50, 3), np.float32)
    outputs = native.outputs(rows)
    taken = distribution.best(outputs + distribution.noise(rng, (50,), native.weights))
    now = distribution.log_probability(outputs, distribution.log_std(native.weights), taken)
    drift, advantages, returns = rng.standard_normal((3, 50), np.float32)
    batch = Batch(rows, taken, now + 0.2 * drift, advantages, returns)  # Clipped on both sides.

    loss, gradient = native.loss_and_gradient(batch)
    expected_loss, expected = reference.loss_and_gradient(batch)
    assert loss == pytest.approx(expected_loss, abs=1e-5)
    np.testing.assert_allclose(gradient, expected, atol=1e-5)
    np.testing.assert_allclose(outputs, reference.outputs(rows), atol=1e-5)


@pytest.mark.parametrize("local_steps", [0, 5])
def test_both_backends_draw_the_same_lesson_from_the_same_model(local_steps):
    native, reference = (
        job_for(
            "Sampler",
            env_args={"observations": "dict", "actions": "dict"},
            model={"backend": backend},
            ppo={**PPO, "steps": 8, "local_steps": local_steps, "minibatch": 20},
        )
        for backend in ("native", "torch")
    )
    model = random_model(native)
    expected = one_lesson(reference, model).update
    np.testing.assert_allclose(one_lesson(native, model).update, expected, atol=2e-5)
    assert np.abs(expected).max() > 1e-3


def test_the_default_model_trains_and_is_evaluated_without_torch():
    script = """
import sys
from olaf_core.experiment import Job
from olaf_workers.learning import *
job = resolve(Job(ppo={"local_steps": 2}))
make_learner(job, 0).learn(initial_model(job, 0))
evaluate(job, initial_model(job, 0), 1, 0)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_asking_for_the_native_backend_with_images_is_refused():
    with pytest.raises(InputError, match="no CNN"):
        resolve(job_for("Sampler", env_args={"observations": "image"}, model={"backend": "native"}))
