import sys

import pytest

from olaf_core.errors import InputError
from olaf_core.experiment import Experiment, Job, read_experiment, to_toml
from olaf_workers.learning import evaluate, initial_model, resolve
from tests.workers.learning.fixtures import MODULE, job_for


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    return tmp_path


def test_the_target_comes_from_the_env_unless_the_job_has_one():
    assert resolve(Job(env="CartPole-v1")).target_reward == 475
    assert resolve(Job(env="CartPole-v1", target_reward=0)).target_reward == 0
    assert resolve(Job(env="Pendulum-v1")).target_reward is None


def test_an_env_is_found_in_a_module_of_the_current_directory(users_folder):
    (users_folder / "my_tasks.py").write_text(
        f"import gymnasium\ngymnasium.register('Mine-v0', '{MODULE}:Counter', reward_threshold=7)"
    )
    assert resolve(Job(env="my_tasks:Mine-v0")).target_reward == 7
    with pytest.raises(InputError, match="did you mean 'my_tasks'"):
        resolve(Job(env="my_task:Mine-v0"))


def test_a_module_that_fails_to_import_is_not_called_missing(users_folder):
    (users_folder / "broken_tasks.py").write_text("\nimport no_such_library")
    with pytest.raises(InputError, match=r"'no_such_library' \(broken_tasks.py, line 2\)"):
        resolve(Job(env="broken_tasks:Mine-v0"))


def test_arguments_and_wrappers_apply_in_order_and_survive_a_file(tmp_path):
    wrappers = [
        {"name": f"{MODULE}:pay", "args": {"plus": 1}},
        {"name": f"{MODULE}:pay", "args": {"times": 10}},
        {"name": "FrameStackObservation", "args": {"stack_size": 3}},
        "FlattenObservation",
    ]
    written = Experiment(jobs=[job_for("Counter", env_args={"length": 4}, wrappers=wrappers)])
    (tmp_path / "file.toml").write_text(to_toml(written))
    job = read_experiment(tmp_path / "file.toml").jobs[0]
    model = initial_model(job, 0)
    assert model.shape.statistics == 3 + 1
    assert evaluate(job, model, 1, 0) == [4 * (1 + 1) * 10]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (Job(env="cartpol-v1"), "did you mean 'CartPole-v1'"),
        (Job(env="LunarLander-v2"), "did you mean 'LunarLander-v3'"),
        (Job(env="???"), "your own as 'module:Id'"),
        (job_for("Countr"), "did you mean 'Counter'"),
        (job_for("NeedsBox2D"), r"pip install 'olaf-rl\[box2d\]'"),
        (job_for("Chatty"), "Text spaces are not supported"),
        (Job(env_args={"gravity": 1}), "unexpected keyword argument 'gravity'"),
        (Job(wrappers=["TimeLimt"]), "did you mean 'TimeLimit'"),
        (Job(wrappers=["TimeLimit"]), "wrapper 'TimeLimit' .* 'max_episode_steps'"),
        (Job(model={"name": "Net"}), "write it as 'module:Name'"),
    ],
)
def test_a_mistake_gets_one_line_with_its_fix(job, message):
    with pytest.raises(InputError, match=message) as caught:
        resolve(job)
    assert "\n" not in str(caught.value)
