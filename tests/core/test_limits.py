"""What is too large is refused before it is read or allocated."""

from pathlib import Path

import pytest

from olaf.cli.changes import value_of
from olaf_core.errors import InputError
from olaf_core.experiment import read_experiment
from olaf_core.limits import MAX_EXPERIMENT_BYTES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * (MAX_EXPERIMENT_BYTES + 1), "an experiment file may have 2;"),
        ("[[jobs]]\n" * 16, "jobs: this list has too many entries; give at most 15$"),
        ("seed = " + "1" * 5000, "thousands of digits"),
        ("seed = " + "[" * 5000, "nests brackets too deeply"),
        ("[compare.sweep]\n" + "a." * 1100 + "b = [1]", "hundreds of dotted parts"),
        ("[compare.sweep]\n'topology.loss' = [0.1, nan]", r"compare\.sweep"),
        ("[topology]\ndelay = '1e306s'", "topology.delay: '1e306s' is more than 30 years"),
        ("[[jobs]]\nmodel.hidden = [100_000, 100_000]", "more than 41,943,040 weights"),
        ("[[jobs]]\nppo = { envs = 100_000, steps = 100_000 }", "ppo.envs x ppo.steps"),
        ("[[jobs]]\nclusters = 256", "from 1 to 255"),
        ("[[jobs]]\nclusters = 3\nworkers = 2000", "6000 workers are too many"),
        ("[[jobs]]\ngenerators = 20_001", "generators: 20001 should be less"),
    ],
    ids=lambda text: text[:30],
)
def test_an_experiment_past_a_limit_is_refused_with_its_file(tmp_path, text, message):
    (tmp_path / "my.toml").write_text(text)
    with pytest.raises(InputError, match=message) as refusal:
        read_experiment(tmp_path / "my.toml")
    assert "my.toml" in str(refusal.value)


def test_an_endless_file_is_not_read():
    with pytest.raises(InputError, match="is a device"):
        read_experiment(Path("/dev/zero"))


@pytest.mark.parametrize("text", ["1" * 5000, "[" * 5000], ids=["digits", "brackets"])
def test_a_flag_that_toml_cannot_read_stays_text(text):
    assert value_of(text) == text
