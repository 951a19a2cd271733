"""torch's `lazy` device stands in for a GPU: it computes, and refuses tensors of the CPU."""

from contextlib import closing

import numpy as np
import pytest
import torch
from torch._lazy import mark_step, ts_backend

from olaf_workers.devices import usable_device
from olaf_workers.learning import make_learner
from olaf_workers.learning.pytorch import network
from olaf_workers.offpolicy.learner import OffPolicyLearner
from tests.workers.learning.fixtures import job_for, one_lesson, random_model
from tests.workers.learning.models import MODULE
from tests.workers.offpolicy.played import bundle_of, received

JOBS = {
    "mlp": {"env_args": {"actions": "tuple"}, "ppo": {"steps": 4, "local_steps": 2}},
    "cnn": {"env_args": {"observations": "everything"}, "ppo": {"steps": 4}},
    "own": {"model": {"name": f"{MODULE}:Awkward"}, "ppo": {"steps": 4}},
}


@pytest.fixture(scope="module")
def lazy():
    ts_backend.init()
    return "lazy"


@pytest.fixture(params=["lazy", "cuda"])
def device(request, lazy, monkeypatch):
    """Every loss in the test must be computed there."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    places, loss = [], network.ppo_loss

    def watched(*arguments):
        places.append((result := loss(*arguments)).device.type)
        return result

    monkeypatch.setattr(network, "ppo_loss", watched)
    yield request.param
    mark_step()
    assert request.param in places


@pytest.mark.parametrize("name", JOBS)
def test_a_device_gives_the_update_of_the_cpu_with_and_without_generators(name, device):
    job = job_for("Sampler", **JOBS[name])
    model = random_model(job)
    expected = one_lesson(job, model).update
    with closing(make_learner(job, 0, device)) as learner:
        np.testing.assert_allclose(learner.learn(model).update, expected, atol=2e-4)
    lesson = OffPolicyLearner(job, 0, device).learn(model, received(bundle_of(job, model)))
    np.testing.assert_allclose(lesson.update, expected, atol=2e-4)


@pytest.mark.parametrize(
    ("is_built", "gpus", "wanted", "cause"),
    [
        (False, 0, "cuda", "has no CUDA"),
        (True, 0, "cuda", "sees 0 GPUs"),
        (True, 2, "cuda:2", "sees 2 GPUs"),
        (True, 1, "cuda", "out of memory"),
    ],
)
def test_a_gpu_that_cannot_be_used_gives_way_to_the_cpu_with_a_message(
    is_built, gpus, wanted, cause, monkeypatch, caplog
):
    def full(*_, **__):
        raise RuntimeError("CUDA error: out of memory\nCompile with TORCH_USE_CUDA_DSA")

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: is_built)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch, "ones", full)
    assert usable_device(wanted) == "cpu"
    [message] = caplog.messages
    assert message.startswith(f"learning on the CPU, not on {wanted}: ")
    assert cause in message
    assert "\n" not in message
