import shlex
import sys

import pytest

from tests.docs import reference
from tests.docs.pages import blocks, python_of, run_in


@pytest.mark.timeout(600)
def test_the_tutorial_goes_from_an_env_file_to_a_policy_that_plain_torch_runs(tmp_path):
    printed = {}
    for language, text in blocks("tutorial.md"):
        if language == "python":
            (tmp_path / text.split()[1]).write_text(text)
        elif language == "sh":
            command = shlex.split(text)
            printed[command[1]] = run_in(tmp_path, command).stdout
        else:
            assert printed["control.py"] == text
    assert list(printed) == ["init", "train", "eval", "export", "control.py"]
    assert "reached 42" in printed["train"]
    assert "olaf" not in (tmp_path / "control.py").read_text()


@pytest.mark.timeout(600)
def test_the_python_page_runs_as_a_script_with_no_main_guard(tmp_path):
    # The tutorial's test shows that training learns, so this run is cut short.
    script = python_of("python.md").replace("topology=", "max_steps=1000, topology=", 1)
    (tmp_path / "page.py").write_text(script)
    done = run_in(tmp_path, [sys.executable, "page.py"])
    assert "job CartPole-v1" in done.stderr
    assert (tmp_path / "cartpole.pt2").exists()
    assert list(tmp_path.glob("runs/cartpole/tensorboard/CartPole-v1/events.out.tfevents.*"))


def test_the_own_algorithm_page_learns_by_gradients_and_then_by_weight_changes(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    by_gradients, by_changes = (text for _, text in blocks("own-algorithm.md"))
    page = {}
    for example, sign in [(by_gradients, 1), (by_changes, -1)]:
        # The steps that a busy machine wastes on stale weights must not end the run.
        exec(example.replace("target_reward=", "max_steps=10**12, target_reward="), page)
        assert page["run"].wait().reached_target
        page["olaf"].load(page["run"].folder, page["net"])
        assert (page["net"].weight - sign * page["truth"].T).abs().max() < 0.5


def test_the_reference_says_what_the_schema_says():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.render(), (
        "docs/reference.md is out of date; run: python -m tests.docs.reference"
    )


def test_the_reference_explains_every_key():
    assert [line for line in reference.render().splitlines() if line.endswith("|  |")] == []
