import json
import math
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
import torch
from torch import nn

import olaf
from olaf.own import serving
from tests.docs.pages import ROOT, run_in

A2C = ROOT / "examples" / "a2c.py"


def processes_of(folder):
    def command(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""

    return [path for path in Path("/proc").glob("*/cmdline") if bytes(folder) in command(path)]


def descend(folder, until, cluster=1):
    net = nn.Linear(1, 1)
    with olaf.join(folder, net, cluster=cluster) as worker:
        while worker.pull() and not until.wait(0.01):
            net.bias.sum().backward()
            worker.push(reward=torch.tensor(1.0))


def test_an_interrupt_leaves_no_process_and_a_run_that_loads_and_resumes(tmp_path):
    net, moved = nn.Linear(1, 1), Event()
    first = net.bias.item()

    def notice(progress):
        job = progress.jobs["Linear"]
        has_reported = job.env_steps > 0  # Reports may come later than the updates that they count.
        if len(job.clusters) == 2 and job.version > 2 and has_reported:
            moved.set()

    def interrupted(pool):
        with olaf.serve(net, out=tmp_path, clusters=2, callbacks=[notice]):
            other = pool.submit(descend, tmp_path, Event(), cluster=2)
            descend(tmp_path, moved)
            assert processes_of(tmp_path)
            raise KeyboardInterrupt(other)

    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt) as interrupt:
        interrupted(pool)
    interrupt.value.args[0].result()
    assert not processes_of(tmp_path)
    olaf.load(tmp_path, net)
    trained = net.bias.item()
    assert trained < first
    assert json.loads((tmp_path / "summary.json").read_text())["env_steps"] > 0

    with pytest.raises(olaf.InputError, match=r"olaf\.load"):
        olaf.evaluate(tmp_path)
    with (
        pytest.raises(olaf.InputError, match="build both alike"),
        olaf.serve(nn.Embedding(2, 1), out=tmp_path, resume=True),
    ):
        pass
    with olaf.join(tmp_path, net) as late:
        assert not late.pull()

    fresh = nn.Linear(1, 1)
    with olaf.serve(fresh, out=tmp_path, resume=True) as run, olaf.join(tmp_path, fresh) as worker:
        with pytest.raises(olaf.InputError, match=r"call pull\(\) first"):
            worker.push()
        assert worker.pull()
        assert fresh.bias.item() == torch.tensor(trained).bfloat16().item()
        with pytest.raises(olaf.InputError, match="'sgd'"):
            worker.push_change()
        (math.nan * fresh.bias.sum()).backward()
        with pytest.raises(olaf.InputError, match="NaN"):
            worker.push()
    assert run.wait().model_version > 2


def test_a_role_that_dies_ends_the_loop_and_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("olaf.launch.role.role_command", lambda *_: ["false"])
    with pytest.raises(olaf.RunError, match="failed"), olaf.serve(nn.Linear(1, 1), out=tmp_path):
        descend(tmp_path, Event())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"workers": 4}, "built-in PPO"),
        ({"jobs": [{"name": "a"}, {"name": "b"}]}, "one job"),
        ({"topolgy": {}}, "did you mean 'topology'"),
        ({"resume": True}, "holds no run"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, settings, message):
    with (
        pytest.raises(olaf.InputError, match=message),
        olaf.serve(nn.Linear(1, 1), out=tmp_path, **settings),
    ):
        pass
    assert not list(tmp_path.iterdir())


def test_no_envs_tuned_settings_reach_your_own_algorithm(monkeypatch):
    monkeypatch.setattr(
        "olaf.experiments.configuration.tuned", lambda _: {"server": {"learning_rate": 9}}
    )
    assert serving._experiment("Net", None, {}).jobs[0].server.learning_rate is None


def test_the_a2c_example_is_short_and_its_updates_reach_the_server(tmp_path):
    assert len(A2C.read_text().splitlines()) < 100
    example, threads = runpy.run_path(str(A2C)), torch.get_num_threads()
    until_stepped = [lambda progress: progress.jobs["ActorCritic"].version == 0]
    with olaf.serve(example["ActorCritic"](), out=tmp_path, callbacks=until_stepped) as run:
        example["work"](tmp_path, 0)
    torch.set_num_threads(threads)
    assert run.wait().model_version > 0


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_a2c_example_learns_cartpole_in_two_processes(tmp_path):
    run_in(tmp_path, [sys.executable, A2C, "run"])
    summary = olaf.Summary.model_validate_json((tmp_path / "run/summary.json").read_text())
    assert summary.eval_reward >= 400
    assert len(summary.jobs["ActorCritic"].server.workers) == 2
