import itertools
import json

import pytest

from examples.pixels import CELLS, Catch
from olaf_core.plan import Plan
from tests.live import EXAMPLES, olaf, summary_of


def test_without_the_pixels_catch_cannot_be_won():
    """Before the end every reward is zero, so all that a blind policy can choose is a place."""
    env, payoffs = Catch(), {}
    for place, column in itertools.product(range(CELLS), repeat=2):
        env.reset(seed=0)
        env._column, rewards = column, []
        while len(rewards) < CELLS - 1:
            rewards.append(env.step(1 + (env._paddle < place) - (env._paddle > place))[1])
        assert not any(rewards[:-1])
        payoffs[place, column] = rewards[-1]
    blind = max(sum(payoffs[place, column] for column in range(CELLS)) for place in range(CELLS))
    assert blind / CELLS == -0.5
    assert all(payoffs[column, column] == 1 for column in range(CELLS))


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_convolutional_policy_of_a_million_weights_learns_through_the_switch(tmp_path):
    out = tmp_path / "run"
    done = olaf("train", "--config", EXAMPLES / "pixels.toml", "--out", out, cwd=EXAMPLES.parent)
    assert done.returncode == 0, done.stderr
    summary = summary_of(out)
    lines = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    rewards = [r for line in lines if (r := line["jobs"]["Catch-v0"]["reward"]) is not None]
    assert Plan.load(out / "plan.json").shapes[0].parameters > 1_000_000
    assert min(rewards) < -0.2
    assert summary["eval_reward"] >= 0.9
    workers = summary["jobs"]["Catch-v0"]["server"]["workers"]
    assert all(w["hashes_matched"] and not w["hashes_mismatched"] for w in workers)
