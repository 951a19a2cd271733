import traceback

import pytest

from olaf_core.errors import RunError
from olaf_workers.learning import evaluate, initial_model
from tests.workers.learning.fixtures import job_for, one_lesson


def one_episode(job):
    return evaluate(job, initial_model(job, 0), 1, 0)


@pytest.mark.parametrize("play", [one_lesson, one_episode])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("throws", r"ZeroDivisionError: the pole fell off \(fixtures.py, line \d+\)"),
        ("nan_observation", r"an observation with NaN or infinity, \[nan\]"),
        ("infinite_reward", "a reward of inf"),
        ("nan_reward", "a reward of nan"),
        ("huge_reward", r"a reward of -1e\+300"),
        ("wrong_shape", "outside its space"),
        ("old_api", "expected 5, got 4"),
    ],
)
def test_a_faulty_env_is_named_with_its_fault_and_step(play, fault, message):
    with pytest.raises(RunError, match=f"env '.*:Faulty' .*{message}.* in step 3 "):
        play(job_for("Faulty", env_args={"fault": fault}))


def test_the_envs_own_traceback_is_kept():
    with pytest.raises(RunError) as caught:
        one_lesson(job_for("Faulty", env_args={"fault": "throws"}))
    assert 'raise ZeroDivisionError("the pole' in "".join(traceback.format_exception(caught.value))
