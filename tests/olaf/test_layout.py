from contextlib import ExitStack
from dataclasses import replace

import pytest

from olaf.experiments.configuration import configure
from olaf.experiments.preparation import prepare
from olaf.launch.launcher import LocalLauncher
from olaf.training.layout import Layout
from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import InputError
from olaf_core.program import Program


def write(layout, env="CartPole-v1", **settings):
    with ExitStack() as stack:
        return layout.write(*prepare(configure(env, **settings)), LocalLauncher(), stack)[0]


@pytest.mark.parametrize("name", ["config.toml", "plan.json", "summary.json"])
@pytest.mark.parametrize("resume", [False, True])
def test_a_users_own_file_is_never_replaced(tmp_path, name, resume):
    (tmp_path / name).write_text("seed = 1  # mine")
    with pytest.raises(InputError, match="--out"):
        write(Layout(tmp_path, resume))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["seed = 1  # mine"]


@pytest.mark.parametrize("variable", ["OLAF_TLS_CA", "OLAF_SECRET", "PULSE_SECRET"])
def test_a_bad_credential_is_refused_before_a_folder_is_made(tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, "abc")
    with pytest.raises(InputError, match=variable):
        write(Layout(tmp_path / "run"), server={"store": str(tmp_path / "store")})
    assert not list(tmp_path.iterdir())


def test_a_resumed_run_keeps_its_program(tmp_path):
    layout = Layout(tmp_path, program=Program.at(None).json)
    write(layout)
    assert write(replace(layout, resume=True, program=None)).program == layout.program


@pytest.mark.parametrize(
    ("changes", "said"),
    [({"env": "Acrobot-v1"}, "the same jobs"), ({"model": {"hidden": [8]}}, "own model")],
)
def test_a_run_is_not_resumed_as_something_else(tmp_path, changes, said):
    write(Layout(tmp_path))
    before = (tmp_path / "config.toml").read_text()
    with pytest.raises(InputError, match=said):
        write(Layout(tmp_path, resume=True), **changes)
    assert (tmp_path / "config.toml").read_text() == before


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"queue": {"capacity": 4}}, "little will merge"),
        ({"topology": {"bottleneck": "100mbit", "delay": "20ms"}}, "only 13.2 Mbit/s"),
    ],
)
def test_settings_that_waste_the_link_get_a_warning(tmp_path, caplog, settings, warning):
    write(Layout(tmp_path), **settings)
    assert [warning in message for message in caplog.messages] == [True]


def test_a_run_that_has_taken_its_steps_is_not_resumed(tmp_path):
    write(Layout(tmp_path))
    path = tmp_path / "checkpoints/CartPole-v1/last.safetensors"
    replace(Checkpoint.load(path), env_steps=500).save(path)
    with pytest.raises(InputError, match="raise --max-steps"):
        write(Layout(tmp_path, resume=True), max_steps=500)
    assert write(Layout(tmp_path, resume=True), max_steps=501).experiment.jobs[0].max_steps == 501


def test_a_model_past_the_limit_is_refused_before_its_weights_are_drawn(monkeypatch):
    monkeypatch.delattr("numpy.linalg.svd")
    with pytest.raises(InputError, match="fewer clusters or a smaller model"):
        prepare(configure("CartPole-v1", model={"hidden": [4096, 4096]}))
