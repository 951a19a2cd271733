import re

import pytest
from typer.testing import CliRunner

import olaf
from olaf.cli import app
from olaf_core.experiment import read_experiment


def init(*arguments):
    return CliRunner().invoke(app, ["init", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1", "MountainCar-v0"])
def test_the_file_holds_the_envs_tuned_settings_and_its_comments_hold_the_defaults(tmp_path, env):
    path = tmp_path / "mine.toml"
    init(env, "-o", path)
    written = read_experiment(path)
    assert written.jobs[0].target_reward is not None
    assert written == olaf.configure(env, target_reward=written.jobs[0].target_reward)

    uncommented, count = re.subn(r"(?m)^# (\w+ = (?!\.\.\.))", r"\1", path.read_text())
    path.write_text(uncommented)
    assert count > 30
    assert read_experiment(path) == written


def test_a_file_that_exists_is_left_alone(tmp_path):
    (tmp_path / "mine.toml").write_text("precious")
    with pytest.raises(olaf.InputError, match="already exists"):
        init("-o", tmp_path / "mine.toml")
    assert (tmp_path / "mine.toml").read_text() == "precious"


@pytest.mark.parametrize(
    ("env", "out", "message"),
    [("CartPol-v1", "a.toml", "did you mean"), ("CartPole-v1", "no/a.toml", "cannot write")],
)
def test_bad_input_writes_nothing(tmp_path, env, out, message):
    with pytest.raises(olaf.InputError, match=message):
        init(env, "-o", tmp_path / out)
    assert not list(tmp_path.iterdir())
