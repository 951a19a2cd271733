from dataclasses import replace

import numpy as np
import pytest

from olaf_workers.experience import BundleError
from olaf_workers.learning import initial_model
from olaf_workers.learning.task.layout import read_layout
from olaf_workers.offpolicy.vetting import vet
from tests.workers.learning.fixtures import job_for
from tests.workers.offpolicy.played import bundle_of

JOB = job_for("Counter", env_args={"max_episode_steps": 3}, ppo={"envs": 2, "steps": 4})


@pytest.fixture(scope="module")
def bundle():
    return bundle_of(JOB, initial_model(JOB, 0))


def assert_refused(bundle, says, **changes):
    with pytest.raises(BundleError, match=says):
        vet(replace(bundle, **changes), JOB, read_layout(JOB))


def test_each_array_must_be_there_in_its_shape_and_type(bundle):
    for name, array in bundle.arrays.items():
        others = {key: value for key, value in bundle.arrays.items() if key != name}
        for wrong in ({}, {name: array[None]}, {name: array.astype(np.int16)}):
            assert_refused(bundle, f"no '{name}'", arrays=others | wrong)


@pytest.mark.parametrize(
    ("name", "value", "says"),
    [
        ("features", np.nan, "NaN or infinity in 'features'"),
        ("discounted_returns", np.inf, "NaN or infinity"),
        ("log_probabilities", -np.inf, "NaN or infinity"),
        ("recent_rewards", 1e308, "too large"),
        ("features", -1e30, "too large to normalise"),
        ("actions", 2, "outside the env's space"),
        ("actions", -1, "outside the env's space"),
        ("actions", 0.5, "outside the env's space"),
        ("cut_short_at", 4, "no episode ended"),
        ("cut_short_at", -2, "no episode ended"),
        ("cut_short_at", 0, "no episode ended"),
        ("ended_before_us", -(2**63), "no clock"),
    ],
)
def test_one_impossible_value_is_enough(bundle, name, value, says):
    changed = bundle.arrays[name].copy()
    changed.flat[0] = value
    assert_refused(bundle, says, arrays={**bundle.arrays, name: changed})


def test_the_header_must_agree_with_the_job(bundle):
    assert_refused(bundle, "9 steps in 2 trajectories", steps=9)
    assert_refused(bundle, "no 'features'", trajectories=1, steps=4)
    assert_refused(bundle, "no clock", ended_us=2**63 - 1)
