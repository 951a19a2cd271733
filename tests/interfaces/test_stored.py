"""What releases wrote, and every later one must open whole. Never write stored/ again.

`first` is as the first release left it, less its logs and most of a trace's samples. `second` has
the formats that came after it.
"""

import json
import shutil
import tomllib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import safetensors.numpy
import torch

import olaf
from olaf.cli import command
from olaf.compare import design
from olaf.compare.results import Comparison, Run, Tuning
from olaf.sim.results import Trace
from olaf.stored.records import parse_record
from olaf.training.layout import Layout
from olaf.training.retuning import as_trained
from olaf_core.checkpoint import Checkpoint
from olaf_core.experiment import read_experiment, to_toml
from olaf_core.plan import Plan
from olaf_core.program import Program
from olaf_core.teeth import LastTeeth
from olaf_core.wire import Join, Olaf
from olaf_core.wire.seal import Seal
from olaf_pulse.store import Mirror, Publisher, Subscriber, versions
from olaf_workers.experience.bundle import Bundle
from tests import live

STORED = Path(__file__).with_name("stored")
SECRET = "the secret of a stored example"
RECORDS = {
    "*/plan.json": Plan,
    "*/summary.json": olaf.Summary,
    "*/metrics.jsonl": olaf.Progress,
    "*/teeth.json": LastTeeth,
    "simulation/sim.json": olaf.SimResult,
    "simulation/trace.json": Trace,
    "comparison/comparison.json": Comparison,
    "comparison/runs/*.tuning.json": Tuning,
    f"comparison/runs/{'?' * 20}.json": Run,
}


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    for release in STORED.glob("*/"):
        shutil.copytree(release, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PULSE_SECRET", raising=False)


def run(line):
    assert command()(line.split(), prog_name="olaf", standalone_mode=False) in (None, 0)


def within(now, stored):
    """`now`, less the keys that have come since."""
    if isinstance(now, dict) and isinstance(stored, dict):
        return {key: within(now[key], stored[key]) for key in now if key in stored}
    if isinstance(now, list) and isinstance(stored, list) and len(now) == len(stored):
        return list(map(within, now, stored))
    return now


def published(step):
    weights = np.arange(48, dtype=np.float32).reshape(6, 8)
    weights[0, :step] = -1
    return {"w": weights, "b": np.full(3, step, np.int64)}


def as_lists(tensors):
    return {name: tensor.tolist() for name, tensor in tensors.items()}


@pytest.mark.parametrize(("pattern", "kind"), RECORDS.items())
def test_every_value_of_a_record_is_read(pattern, kind):
    files = {path: path.read_bytes() for path in Path().glob(pattern)}
    assert files
    for path, data in files.items():
        for text in data.splitlines() if path.suffix == ".jsonl" else [data]:
            stored, now = json.loads(text), parse_record(text, path, kind).model_dump_json()
            assert within(json.loads(now), stored) == stored


@pytest.mark.parametrize("folder", ["run", "served", "planned", "simulation"])
def test_every_setting_of_a_config_is_read(folder):
    path = Path(folder, "config.toml")
    stored = tomllib.loads(path.read_text())
    assert within(tomllib.loads(to_toml(read_experiment(path))), stored) == stored


def test_no_later_tuning_changes_a_runs_config():
    assert olaf.configure(config="run/config.toml") == read_experiment(Path("run/config.toml"))


def test_a_checkpoint_is_read_with_its_optimiser_and_statistics():
    path = Path("run/checkpoints/CartPole-v1/last.safetensors")
    stored = as_lists(safetensors.numpy.load_file(path))
    now = as_lists(safetensors.numpy.load(Checkpoint.load(path).to_bytes()))
    assert within(now, stored) == stored


@pytest.mark.parametrize(("checkpoint", "version", "steps"), [("best", 41, 306), ("last", 58, 320)])
def test_a_policy_plays_as_it_did(checkpoint, version, steps):
    result = olaf.evaluate("run", episodes=3, checkpoint=checkpoint)
    assert (result.model_version, result.mean_reward) == (version, pytest.approx(steps / 3))


def test_an_exported_policy_balances_the_pole():
    run("export run -o policy.pt2")
    policy, env = torch.export.load("policy.pt2").module(), gymnasium.make("CartPole-v1")
    steps = 0
    for seed in range(3):
        (observation, _), has_fallen = env.reset(seed=seed), False
        while not has_fallen and steps < 150:
            observation, _, has_fallen, *_ = env.step(
                policy(torch.tensor(observation)[None]).item()
            )
            steps += 1
    assert steps == 150  # Chance lasts about 22 steps an episode.


@pytest.mark.parametrize(
    ("folder", "shown"), [("run", "CartPole-v1"), ("simulation", "Age"), ("comparison", "fifo")]
)
def test_a_folder_is_reported(folder, shown):
    run(f"report {folder}")
    page = Path(folder, "report.html").read_text("utf-8")
    assert shown in page
    assert "<svg" in page


def test_a_run_goes_on_from_its_checkpoint():
    lines = Path("run/metrics.jsonl").read_text()
    before = Checkpoint.load(Path("run/checkpoints/CartPole-v1/last.safetensors"))
    done = live.olaf("train", "--resume", "--out=run", "--target-reward=1000", "--max-steps=9000")
    assert "The run is in run" in done.stdout, done.stderr
    earlier, _, later = Path("run/metrics.jsonl").read_text().partition(lines)
    [first] = json.loads(later.splitlines()[0])["jobs"].values()
    assert earlier == ""
    assert first["env_steps"] >= before.env_steps > 7000
    assert live.summary_of(Path("run"))["model_version"] > before.version


def test_a_run_keeps_its_model_when_the_tuned_widths_have_changed():
    config = Path("run/config.toml")
    config.write_text(config.read_text().replace("CartPole-v1", "Acrobot-v1"))
    [trained], layout = read_experiment(config).jobs, Layout("run", resume=True)
    [job] = as_trained(olaf.configure("Acrobot-v1", ppo={"gamma": 0.5}), layout).jobs
    assert (job.model, job.server) == (trained.model, trained.server)
    assert job.ppo == trained.ppo.model_copy(update={"gamma": 0.5})
    chosen = olaf.configure("Acrobot-v1", model={"hidden": [7]})
    assert as_trained(chosen, layout) == chosen


@pytest.mark.slow
def test_training_and_planning_both_keep_such_a_model():
    file = Path("acrobot.toml")
    file.write_text('[[jobs]]\nenv = "Acrobot-v1"\nclusters = 1\nworkers = 1\neval_episodes = 1\n')
    Path("older.toml").write_text(f"{file.read_text()}model.hidden = [8]")
    run("plan older.toml -o older --server 127.0.0.1")
    run("plan acrobot.toml -o older --server 127.0.0.2 --resume")
    summary = olaf.train(olaf.configure(config=file, max_steps=200), out="older", resume=True)
    assert summary.env_steps >= 200
    assert read_experiment(Path("older/config.toml")).jobs[0].model.hidden == (8,)


def test_a_served_module_gets_its_weights_and_its_fixed_tensors():
    net = torch.nn.Linear(3, 1)
    net.bias.requires_grad_(False)
    olaf.load("served", net)
    assert net.weight[0].tolist() == pytest.approx([-0.00011015509, 0.26639006, -0.41750559])
    assert net.bias.item() == 0.25


def test_a_module_file_of_a_later_format_is_refused():
    torch.save({"format": 2}, "served/module.pt")
    with pytest.raises(olaf.InputError, match="format 2; upgrade"):
        olaf.load("served", torch.nn.Linear(3, 1))


def test_planning_again_finds_the_plan_up_to_date(capsys):
    run("plan planned/config.toml -o planned --server 127.0.0.1")
    assert "is up to date" in capsys.readouterr().out


def test_a_comparison_goes_on_without_running_anything_again(capsys, monkeypatch):
    """If a new setting fails this, add it to `_LATER_KEYS` in olaf/compare/design.py."""
    monkeypatch.setattr(design, "_release", lambda: "0.1.0")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    stored, files = Path("comparison/comparison.json").read_text(), set(Path().rglob("*"))
    run("compare --config study.toml --out comparison --json")
    assert set(Path().rglob("*")) == files
    before = [
        {key: cell[key] for key in ("tuning", "seeds")} for cell in json.loads(stored)["cells"]
    ]
    assert within(json.loads(capsys.readouterr().out)["cells"], before) == before


def test_a_later_setting_tells_runs_apart_once_it_is_changed():
    def key(**settings):
        table = olaf.configure("CartPole-v1", **settings).model_dump(mode="json", exclude_none=True)
        return design.Setup(table, Program.at(None)).key

    assert len({key(), key(device="cuda"), key(server={"store_keep": 3})}) == 3


@pytest.mark.parametrize("store", ["store", "signed_store"])
def test_a_store_is_followed_and_published_to(store, monkeypatch):
    if store == "signed_store":
        monkeypatch.setenv("PULSE_SECRET", SECRET)
    assert [(v.number, v.step) for v in versions(store)] == [(0, 0), (1, 10), (2, 20)]
    with Subscriber(store, model := {}) as subscriber:
        subscriber.sync()
        assert as_lists({k: t.numpy() for k, t in model.items()}) == as_lists(published(2))
        with Publisher(store) as publisher:
            publisher.publish(published(3))
        assert subscriber.sync().number == 3


def test_a_mirror_catches_up_and_keeps_its_own_files():
    assert as_lists(safetensors.numpy.load_file("mirror/model.safetensors"))["b"] == [1] * 3
    with Mirror("store", "mirror") as mirror:
        assert mirror.sync().step == 20
    held = safetensors.numpy.load_file("mirror/model.safetensors")
    assert as_lists(held) == as_lists(published(2))
    assert [Path("mirror", name).read_text() for name in ("config.json", "tokenizer.json")] == [
        '{"width": 8}\n',
        "{}\n",
    ]


def test_a_bundle_is_read_and_written_alike():
    bundle = Bundle.decode(data := Path("bundle.bin").read_bytes())
    assert (bundle.trajectories, bundle.steps, bundle.version) == (2, 6, 7)
    assert (bundle.server_epoch, bundle.ended_us, bundle.generator) == (9, 11, 3)
    arrays = {"observations": np.arange(24).reshape(3, 2, 4), "ended": np.eye(3, 2, dtype=bool)}
    assert as_lists(bundle.arrays) == as_lists(arrays)
    assert bundle.encode() == data


def test_a_sealed_join_opens():
    join = Olaf(Seal(SECRET.encode(), "a run").open(Path("sealed_join.bin").read_bytes()))
    assert (join.cluster, join[Join].asked_us) == (2, 5)
