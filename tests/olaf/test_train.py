"""`olaf train` and `olaf eval` as a user runs them: real processes on loopback."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from olaf_core.checkpoint import Checkpoint
from olaf_core.experiment import read_experiment
from tests.live import CARTPOLE, EXAMPLES, LiveRun, olaf, summary_of

SMALL = ("--clusters=1", "--workers=2", "--target-reward=1e9", "--max-steps=1000000000")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    result = olaf("train", "--config", CARTPOLE, "--loss=5%", "--out", out, "--json")
    assert result.returncode == 0, result.stderr
    return out, result


def test_cartpole_is_learnt_through_a_congested_lossy_link(trained):
    summary = json.loads(trained[1].stdout)
    assert summary == summary_of(trained[0])
    assert summary["reached_target"]
    assert summary["eval_reward"] >= 475
    assert summary["switch"]["merged"] > 0
    assert summary["aom_ms"] > summary["silence_ms"] > 0


def test_workers_hold_the_servers_weights_and_get_them_by_udp(trained):
    summary = summary_of(trained[0])
    server = summary["jobs"]["CartPole-v1"]["server"]
    assert [worker["hashes_mismatched"] for worker in server["workers"]] == [0] * 4
    assert all(worker["hashes_matched"] for worker in server["workers"])
    assert server["counts"]["repaired_shards"] > 0
    assert summary["udp_share"] > 0.9


def test_the_counters_add_up(trained):
    counts = summary_of(trained[0])["switch"]
    outcomes = ("appended", "merged", "replaced", "dropped")
    assert counts["received"] == sum(counts[outcome] for outcome in outcomes)


def test_the_run_folder_holds_the_resolved_config_and_the_metrics_shown(trained):
    out, result = trained
    assert read_experiment(out / "config.toml").topology.loss == 0.05
    lines = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
    assert lines[-1]["jobs"]["CartPole-v1"]["env_steps"] == summary_of(out)["env_steps"]
    assert f"{summary_of(out)['env_steps']:,}" in result.stderr


def test_eval_confirms_the_policy_on_episodes_of_its_own(trained):
    result = json.loads(olaf("eval", trained[0], "--episodes=20", "--json").stdout)
    assert result["episodes"] == 20
    assert result["mean_reward"] > 400


def test_a_policy_is_not_exported_under_another_formats_name(trained, tmp_path):
    result = olaf("export", trained[0], "-o", tmp_path / "policy.onnx")
    assert (result.returncode, "name it .pt2" in result.stderr) == (2, True)
    assert not any(tmp_path.iterdir())


def test_a_folder_that_holds_a_run_is_not_overwritten(trained):
    before = summary_of(trained[0])
    result = olaf("train", "--out", trained[0])
    assert (result.returncode, "--resume" in result.stderr) == (2, True)
    assert summary_of(trained[0]) == before


def test_resuming_a_run_whose_best_meets_the_target_ends_with_that_checkpoint(trained, tmp_path):
    out = shutil.copytree(trained[0], tmp_path / "run")
    best = out / "checkpoints/CartPole-v1/best.safetensors"
    before = best.read_bytes()
    result = olaf("train", "--resume", "--out", out, "--target-reward=100")
    assert result.returncode == 0, result.stderr
    assert best.read_bytes() == before


def test_ctrl_c_saves_and_leaves_no_process_and_the_run_resumes(tmp_path):
    with LiveRun(tmp_path, *SMALL) as run:
        run.wait_for(lambda job: job["version"] > 5)
        children = run.children()
        os.killpg(run.process.pid, signal.SIGINT)
        assert run.process.wait() == 130
    assert len(children) == 5
    assert not any(Path(f"/proc/{pid}").exists() for pid in children.values())
    assert "Traceback" not in run.stderr
    saved = Checkpoint.load(tmp_path / "checkpoints/CartPole-v1/last.safetensors")
    assert saved.version >= summary_of(tmp_path)["model_version"] > 5

    steps = saved.env_steps + 1000
    result = olaf("train", "--resume", "--out", tmp_path, f"--max-steps={steps}", "--json")
    resumed = json.loads(result.stdout)
    assert (result.returncode, resumed["reached_target"]) == (1, False)
    assert resumed["model_version"] > saved.version
    assert resumed["env_steps"] >= steps


def test_a_killed_role_is_started_again_and_two_runs_share_the_machine(tmp_path):
    with LiveRun(tmp_path / "a", *SMALL) as first, LiveRun(tmp_path / "b", *SMALL) as second:
        for run in (first, second):
            run.wait_for(lambda job: job["version"] > 5)
        before, killed = first.wait_for(lambda _: True), first.children()
        for role in ("server", "switch"):
            os.kill(killed[role], signal.SIGKILL)
        after = first.wait_for(lambda job: job["version"] > before["version"] + 200)
        assert after["switch"]["received"] > before["switch"]["received"]
        assert {role for role, pid in first.children().items() if pid != killed[role]} == {
            "server",
            "switch",
        }
        assert "the server of CartPole-v1 was killed by SIGKILL; starting it again" in first.stderr

        version = second.wait_for(lambda _: True)["version"]
        second.wait_for(lambda job: job["version"] > version)
        orphans = second.children().values()
        second.process.kill()
        second.wait_until_gone(orphans)


def test_a_worker_of_scapy_layers_and_a_socket_joins_is_merged_and_decodes_its_acks(tmp_path):
    # One planned worker alone, sending plain gradients, can replace but never merge.
    alone = (
        "--workers=1",
        "--set=ppo.local_steps=0",
        "--set=send.rule=always",
        "--bottleneck=1mbit",
    )
    with LiveRun(tmp_path, *SMALL, *alone) as run:
        assert run.wait_for(lambda job: job["version"] > 5)["switch"]["merged"] == 0
        command = [sys.executable, EXAMPLES / "scapy_worker.py", tmp_path / "plan.json"]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        job = run.wait_for(lambda job: job["switch"]["merged"] > 0)
    assert "joined as worker 2" in said
    assert re.search(r"ACK: congested=[01] active=1 queue_use=\d+% of 15 slots", said)
    assert "corrupt" not in job["counts"]


def write_faulty_env(folder, role, fault):
    (folder / "faulty.py").write_text(f"""
import gymnasium, itertools, sys
from gymnasium.envs.classic_control import CartPoleEnv

STEPS = itertools.count()

class Faulty(CartPoleEnv):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        if "{role}" in sys.argv and next(STEPS) > 3000:
            {fault}
        return observation, reward, *rest

gymnasium.register("Faulty-v0", Faulty, max_episode_steps=50)
""")


def test_an_env_that_hangs_in_evaluation_is_named(tmp_path):
    write_faulty_env(tmp_path, "train", "import time; time.sleep(600)")
    options = ("--clusters=1", "--workers=1", "--set=hang_timeout=10s", "--max-steps=1000")
    result = olaf("train", "faulty:Faulty-v0", *options, "--set=eval_episodes=999", cwd=tmp_path)
    assert result.returncode == 1
    assert "faulty:Faulty-v0 hung in evaluation" in result.stderr
    assert "faulty.py" in result.stderr


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (
            "raise OSError('sensor unplugged')",
            ["OSError: sensor unplugged", "Traceback", "faulty.py"],
        ),
        ("import time; time.sleep(600)", ["hung", "faulty.py"]),
        ("reward = float('nan')", ["nan"]),
    ],
    ids=["throws", "hangs", "returns NaN"],
)
def test_a_faulty_env_is_named_and_the_checkpoint_stays_usable(tmp_path, fault, said):
    write_faulty_env(tmp_path, "worker", fault)
    patience = "10s" if "sleep" in fault else "2min"
    options = ("--clusters=1", "--workers=1", f"--set=hang_timeout={patience}", "--out=run")
    result = olaf("train", "faulty:Faulty-v0", *options, cwd=tmp_path)
    assert result.returncode == 1
    for words in ["worker 1 on faulty:Faulty-v0", *said]:
        assert words in result.stderr
    evaluation = json.loads(olaf("eval", "run", "--checkpoint=last", "--json", cwd=tmp_path).stdout)
    assert evaluation["model_version"] > 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["CartPol-v1"], "CartPole-v1"),
        (["--queue=fiffo"], "--queue: 'fiffo' is not known; did you mean 'fifo'?"),
        (["--bottleneck=fast"], "--bottleneck: 'fast' is not a rate; write '10mbit'"),
        (["--workers=two"], "--workers: 'two' should be a valid integer"),
        (["--set=ppo.gama=1"], "did you mean 'gamma'?"),
        (["--set=send.rule=bost"], "did you mean 'boost'?"),
        (["--config=typo.toml"], "typo.toml: queue: unknown key 'treshold'; did you mean"),
        (["--config=none.toml"], "cannot read none.toml"),
        (["--program=none.json"], "olaf compile"),
        (["--resume"], "--out"),
    ],
)
def test_bad_input_gets_one_line_before_anything_starts(tmp_path, arguments, said):
    (tmp_path / "typo.toml").write_text("[queue]\ntreshold = 0.1")
    result = olaf("train", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert said in line
    assert [path.name for path in tmp_path.iterdir()] == ["typo.toml"]
