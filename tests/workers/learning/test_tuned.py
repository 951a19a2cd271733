import tomllib
from importlib.resources import files

import gymnasium as gym
import pytest

from olaf_core.experiment import Job


@pytest.mark.parametrize("env", ["Acrobot-v1", "CartPole-v1", "LunarLander-v3", "Pendulum-v1"])
def test_tuned_settings_are_a_job_that_aims_for_its_envs_threshold(env):
    table = tomllib.loads((files("olaf_core.experiment") / "tuned" / f"{env}.toml").read_text())
    assert Job(env=env, **table).target_reward == (gym.spec(env).reward_threshold or -200)
