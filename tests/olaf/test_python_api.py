import sys

import gymnasium as gym
import pytest

import olaf
from olaf.experiments.importable import check_importable
from olaf.launch.processes import Processes
from olaf.launch.role import Role
from olaf_core.experiment import Job


class InNotebook(gym.Env):
    __module__ = "__main__"


@pytest.mark.parametrize(
    "settings",
    [
        {"env": "__main__:Mine"},
        {"model": {"name": "__main__:Mine"}},
        {"wrappers": ["__main__:Mine"]},
        {"send": {"rule": "__main__:Mine"}},
    ],
)
def test_code_that_workers_cannot_import_is_refused_before_anything_starts(tmp_path, settings):
    with pytest.raises(olaf.InputError, match=r"%%writefile.*'my_code:Mine'"):
        olaf.train(olaf.configure(**settings), out=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("entry_point", "message"),
    [
        (InNotebook, "defined only in this process"),
        ("gymnasium.envs.classic_control:CartPoleEnv", "name it 'MODULE:Mine-v0'"),
    ],
)
def test_an_id_that_only_this_process_knows_is_refused(monkeypatch, entry_point, message):
    spec = gym.envs.registration.EnvSpec("Mine-v0", entry_point)
    monkeypatch.setitem(gym.registry, "Mine-v0", spec)
    with pytest.raises(olaf.InputError, match=message):
        check_importable(Job(env="Mine-v0"))


@pytest.mark.parametrize("env", ["CartPole-v1", "phys2d/CartPole-v1", "Ant-v5", "my_envs:Maze"])
def test_gymnasiums_ids_and_those_in_modules_pass(env):
    check_importable(Job(env=env))


def test_an_env_object_or_a_bare_id_gets_the_right_call_in_its_message():
    with pytest.raises(olaf.InputError, match="its name and not the object"):
        olaf.configure(InNotebook())
    with pytest.raises(olaf.InputError, match=r"olaf\.configure"):
        olaf.train("CartPole-v1")


def test_roles_find_modules_on_a_path_that_the_caller_added(tmp_path, monkeypatch):
    (tmp_path / "elsewhere.py").write_text("print('found')")
    monkeypatch.syspath_prepend(tmp_path)
    processes = Processes(lambda name: tmp_path / f"{name}.log")
    processes.start(Role("role", "a role", [sys.executable, "-P", "-c", "import elsewhere"]))

    def check_until_it_ends():
        while True:
            processes.check()

    with pytest.raises(olaf.RunError, match="\nfound"):
        check_until_it_ends()
    processes.close()


def test_a_simulation_runs_from_python_and_repeats_itself():
    experiment = olaf.configure(config="examples/tree.toml", sim={"updates": 200})
    result = olaf.simulate(experiment)
    assert isinstance(result, olaf.SimResult)
    assert result.aom_ms > 0
    assert result == olaf.simulate(experiment)
