import math

import numpy as np
import pytest

from olaf_workers.offpolicy.vtrace import vtrace


def by_equation_1(ratios, rewards, values, next_values, ended, gamma, lambda_):
    """v_s of one trajectory, as the paper's sum over the steps left in the episode."""
    targets = []
    for s in range(len(values)):
        target = values[s]
        for t in range(s, len(values)):
            trace = math.prod(lambda_ * min(1, ratios[i]) for i in range(s, t))
            delta = min(1, ratios[t]) * (rewards[t] + gamma * next_values[t] - values[t])
            target += gamma ** (t - s) * trace * delta
            if ended[t]:
                break
        targets.append(target)
    return targets


@pytest.mark.parametrize(("gamma", "lambda_"), [(0.9, 1), (0.99, 0.8), (1, 0)])
def test_targets_and_advantages_are_those_of_the_paper(gamma, lambda_):
    rng = np.random.default_rng(0)
    log_ratios, rewards, values, next_values = rng.normal(size=(4, 12, 5)).astype(np.float32)
    ended = rng.random((12, 5)) < 0.2
    next_values[:-1] = np.where(ended[:-1], next_values[:-1], values[1:])
    found = vtrace(
        log_ratios=log_ratios,
        rewards=rewards,
        values=values,
        next_values=next_values,
        ended=ended,
        gamma=gamma,
        lambda_=lambda_,
    )
    columns = zip(np.exp(log_ratios).T, rewards.T, values.T, next_values.T, ended.T, strict=True)
    targets = np.transpose([by_equation_1(*column, gamma, lambda_) for column in columns])
    next_targets = np.where(ended, next_values, np.vstack([targets[1:], next_values[-1:]]))
    q = rewards + gamma * (lambda_ * next_targets + (1 - lambda_) * next_values)
    np.testing.assert_allclose(found.targets, targets, atol=1e-5)
    np.testing.assert_allclose(found.advantages, q - values, atol=1e-5)
    np.testing.assert_allclose(found.rhos, np.minimum(np.exp(log_ratios), 1), atol=1e-6)


def test_ratios_too_large_or_small_for_a_float_give_finite_results():
    ones = np.ones((2, 1), np.float32)
    found = vtrace(
        log_ratios=np.float32([[1e4], [-1e4]]),
        rewards=ones,
        values=0 * ones,
        next_values=0 * ones,
        ended=np.zeros((2, 1), bool),
        gamma=1,
        lambda_=1,
    )
    assert found.rhos.tolist() == found.targets.tolist() == [[1], [0]]
