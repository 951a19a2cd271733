import numpy as np
import pytest
import torch
from gymnasium import spaces

from olaf_workers.learning import evaluate
from olaf_workers.learning.distribution import Distribution
from olaf_workers.learning.pytorch.inputs import nested_input
from olaf_workers.learning.task.actions import ActionLayout
from olaf_workers.learning.task.observations import ObservationLayout
from tests.workers.learning.fixtures import SPACES, job_for, one_lesson, random_model


def row_of(space, observation):
    layout = ObservationLayout(space)
    row = np.empty(layout.width, np.float32)
    layout.write(observation, row)
    return row


@pytest.mark.parametrize("space", sorted(set(SPACES) - {"image", "everything"}))
def test_each_space_can_be_observed_and_gets_only_valid_actions(space):
    job = job_for("Sampler", env_args={"observations": space, "actions": space}, ppo={"steps": 8})
    model = random_model(job)
    assert one_lesson(job, model).update.any()
    assert len(evaluate(job, model, 2, 0)) == 2


@pytest.mark.parametrize("shape", [(36, 40, 3), (4, 84, 84), (1, 2), (2, 35, 35, 3)])
def test_the_built_in_cnn_takes_images_of_any_size(shape, monkeypatch):
    monkeypatch.setitem(SPACES, "image", spaces.Box(0, 255, shape, np.uint8))
    job = job_for("Sampler", env_args={"observations": "image"}, ppo={"envs": 1, "steps": 2})
    assert one_lesson(job).update[-1000:].any()


def test_a_row_holds_reals_and_then_categories_counted_from_their_start():
    space = spaces.Dict(a=spaces.Discrete(3, start=-1), b=spaces.Box(0, 9, (2,)))
    assert list(row_of(space, {"b": [7, 8], "a": -1})) == [7, 8, 1, 0, 0]


@pytest.mark.parametrize("observation", [-3, 2])
def test_a_category_out_of_range_is_not_taken_for_another(observation):
    with pytest.raises(ValueError, match="is not in"):
        row_of(SPACES["discrete"], observation)


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0)])
def test_images_reach_a_model_channels_first_between_zero_and_one(axes):
    image = np.arange(3 * 5 * 4, dtype=np.uint8).reshape(3, 5, 4)
    space = spaces.Box(0, 255, image.transpose(axes).shape, np.uint8)
    rows = torch.from_numpy(row_of(space, image.transpose(axes))[None])
    np.testing.assert_allclose(nested_input(rows, ObservationLayout(space))[0], image / 255, 1e-6)


def test_reals_from_minus_one_to_one_span_a_boxs_bounds_and_are_clipped_beyond():
    actions = ActionLayout(spaces.Box(10, 30, (1,))).read(np.float32([[-9], [-1], [0.5], [9]]))
    assert [action[0] for action in actions] == [10, 10, 25, 30]


def test_samples_follow_the_probabilities_that_the_loss_assumes():
    space = spaces.Tuple([spaces.Box(-1, 1, (1,)), spaces.MultiDiscrete([2, 3])])
    distribution, log_std = Distribution(ActionLayout(space)), np.log(np.float32([0.5]))
    outputs = np.float32([[*np.log([0.9, 0.1, 0.2, 0.3, 0.5]), 3]])
    noise = distribution.noise(np.random.default_rng(0), (20_000,), log_std)
    first, second, real = distribution.best(outputs + noise).T
    assert np.bincount(first.astype(int)) / 20_000 == pytest.approx([0.9, 0.1], abs=0.01)
    assert np.bincount(second.astype(int)) / 20_000 == pytest.approx([0.2, 0.3, 0.5], abs=0.01)
    assert (real.mean(), real.std()) == pytest.approx((3, 0.5), abs=0.01)
    gaussian = torch.distributions.Normal(3, 0.5).log_prob(torch.tensor(4.0)).item()
    found = distribution.log_probability(outputs, log_std, np.float32([[1, 2, 4]]))
    assert found[0] == pytest.approx(np.log(0.1 * 0.5) + gaussian, rel=1e-5)
