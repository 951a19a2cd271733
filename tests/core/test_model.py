import numpy as np
import torch

from olaf_core.model import Model, Moments


def test_the_view_rounds_weights_as_torch_does_and_keeps_statistics_exact():
    rng = np.random.default_rng(0)
    ties = np.array([0x3F808000, 0x3F818000], np.uint32).view(np.float32)
    weights = np.concatenate([rng.normal(size=999).astype(np.float32), ties])
    model = Model(weights, *rng.random((2, 3), np.float32))
    seen = Model.from_view(model.view(), model.shape)
    assert np.array_equal(seen.weights, torch.tensor(weights).bfloat16().float().numpy())
    assert np.array_equal([seen.mean, seen.variance], [model.mean, model.variance])


def test_moments_of_parts_add_up_to_those_of_the_whole():
    samples = np.random.default_rng(0).normal(5, 2, (20_000, 2))
    mean, variance = (Moments.of(samples[:70]) + Moments.of(samples[70:])).mean_and_variance()
    assert np.allclose([mean, variance], [samples.mean(0), samples.var(0)], rtol=1e-3)


def test_a_small_spread_far_from_zero_is_seen_in_few_samples():
    mean, variance = Moments.of(np.array([[1000.0], [1001.0]] * 50)).mean_and_variance()
    assert np.allclose([mean, variance], [[1000.5], [0.25]], atol=0.01)
