"""Training with generators as a user runs it: real processes on loopback."""

import json
from importlib.util import find_spec

import pytest

from olaf import configure
from olaf.sim.learning.run import simulate_learning
from olaf.stored.run_folder import RunFolder
from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import InputError
from tests.live import EXAMPLES, olaf
from tests.servers import missing, redis_server

ROOT = EXAMPLES.parent
PARROT = ("tests.workers.learning.fixtures:Parrot", "--target-reward=0.99", "--clusters=1")


def trained(out, *arguments):
    result = olaf("train", *arguments, "--out", out, "--json", cwd=ROOT)
    assert result.returncode == 0, result.stderr
    summary = json.loads(result.stdout)
    assert summary["reached_target"]
    return summary, result.stderr


def test_a_worker_learns_through_the_switch_from_what_a_generator_plays(tmp_path):
    summary, _ = trained(tmp_path, *PARROT, "--workers=1", "--generators=1", "--max-steps=99999999")
    assert summary["switch"]["departed"] > 0
    assert "playing 4 envs" in (tmp_path / "logs/j1g1.log").read_text()


@pytest.mark.slow
def test_the_example_learns_cartpole_and_its_totals_reach_the_server(tmp_path):
    summary, _ = trained(tmp_path, "--config", EXAMPLES / "generators.toml")
    server = summary["jobs"]["CartPole-v1"]["server"]
    assert summary["eval_reward"] >= 475
    assert all(worker["env_steps"] for worker in server["workers"])
    assert server["env_steps"] / 500 < server["episodes"] < server["env_steps"] / 8
    assert 8 < server["reward"] <= 500
    folder = RunFolder(tmp_path)
    last = Checkpoint.load(folder.last_checkpoint(folder.experiment().jobs[0]))
    assert last.moments.count == last.env_steps > 0


@pytest.mark.slow
def test_cartpole_is_learnt_through_redis(tmp_path):
    if not find_spec("redis"):
        missing("the redis extra")
    import redis

    with redis_server(tmp_path) as url, redis.from_url(url, protocol=2) as server:
        flags = "--generators=3", f"--set=buffer.url={url}"
        summary, _ = trained(tmp_path / "run", "CartPole-v1", *flags)
        [totals] = server.scan_iter("olaf1:*:totals")
        assert int(server.hget(totals, "acknowledged")) > 0
    assert summary["eval_reward"] >= 475
    assert not list((tmp_path / "run/logs").glob("*buffer*"))


@pytest.mark.slow
def test_workers_in_sync_rounds_learn_from_generators_that_follow_the_store(tmp_path):
    store = f"--set=server.store={tmp_path}/store", "--set=generation.source=store"
    flags = "--generators=1", "--queue=sync", "--max-steps=99999999"
    summary, _ = trained(tmp_path / "run", *PARROT, *flags, *store)
    assert summary["switch"]["merged"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("generators", [0, 1])
def test_a_missing_gpu_is_reported_and_the_cpu_learns(generators, tmp_path):
    flags = "--workers=1", f"--generators={generators}", "--device=cuda:999", "--max-steps=99999999"
    _, said = trained(tmp_path, *PARROT, *flags)
    assert said.count("learning on the CPU, not on cuda:999") == 1


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"generators": 1, "algorithm": "own"}, "leave `generators` out"),
        ({"generators": 1, "generation": {"source": "store"}}, "set server.store"),
        ({"generation": {"min_batch_steps": 5000}}, "give 4096 or less"),
        ({"device": "cuda", "model": {"backend": "native"}}, "CPU only"),
    ],
)
def test_settings_that_cannot_work_together_are_refused(settings, fix):
    with pytest.raises(InputError, match=fix):
        configure("CartPole-v1", **settings)


def test_the_simulator_refuses_generators():
    with pytest.raises(InputError, match="simulator has no generators"):
        simulate_learning(configure("CartPole-v1", generators=1))
