import math
import tomllib

import pytest

from olaf_core.errors import InputError
from olaf_core.experiment import read_experiment, to_toml
from olaf_core.experiment.files import validate


def read(text):
    return validate(tomllib.loads(text), "my.toml")


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ('bottleneck = "10mbit"', "bottleneck", 10e6),
        ('bottleneck = "10 Mbit/s"', "bottleneck", 10e6),
        ('bottleneck = "1.5Gbps"', "bottleneck", 1.5e9),
        ('bottleneck = "Unlimited"', "bottleneck", math.inf),
        ('delay = "0.5 s"', "delay", 500),
        ("delay = 0", "delay", 0),
        ('loss = "5%"', "loss", 0.05),
        ("loss = 0.05", "loss", 0.05),
    ],
)
def test_quantities_are_read_with_their_units(line, key, value):
    assert getattr(read(f"[topology]\n{line}").topology, key) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[queue]\ncapcity = 3", "my.toml: queue: unknown key 'capcity'; did you mean 'capacity'?"),
        (
            "[[jobs]]\n[jobs.ppo]\ngama = 1",
            "jobs[0].ppo: unknown key 'gama'; did you mean 'gamma'?",
        ),
        ("[queue]\nmode = 'fiffo'", "queue.mode: 'fiffo' is not known; did you mean 'fifo'?"),
        ("[topology]\nbottleneck = 10", "10 is not a rate; write '10mbit'"),
        ("[topology]\nbottleneck = '10MB/s'", "reads as bytes per second"),
        ("[topology]\ndelay = 20", "write it with a unit"),
        ("[topology]\nloss = 5", "write 0.05 or '5%'"),
        ("[jobs]\nenv = 'x'", "[[double brackets]]"),
        ("[[jobs]]\nworkers = 0", "jobs[0].workers: 0 should be greater than or equal to 1"),
        ("[[jobs]]\n[[jobs]]", "two jobs are called 'CartPole-v1'"),
        ("[[jobs]]\nclusters = [{switch = 's2'}]", "no switch is named 's2'"),
        ("[[topology.switches]]\nname = 'a'\nparent = 'a'", "no switch 'a' comes before 'a'"),
        ("format = 2", "upgrade OLAF"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_key_and_the_fix(text, message):
    with pytest.raises(InputError) as error:
        read(text)
    assert message in str(error.value)
    assert "\n" not in str(error.value)


def test_the_way_down_is_like_the_way_up_except_where_it_says():
    link = read("[topology]\nbottleneck='1mbit'\nloss=0.1\ndown={bottleneck='unlimited'}").topology
    assert (link.downward.bottleneck, link.downward.loss, link.bottleneck) == (math.inf, 0.1, 1e6)


def test_a_written_experiment_reads_back_the_same(tmp_path):
    experiment = read(
        """
        [[jobs]]
        clusters = [{workers = 3, threshold = "off"}, {switch = "s2", quota = 4}]
        [topology]
        bottleneck = "1234567bit"
        down = {bottleneck = "unlimited"}
        switches = [{name = "s2", delay = "150us"}]
        """
    )
    (tmp_path / "config.toml").write_text(to_toml(experiment))
    assert read_experiment(tmp_path / "config.toml") == experiment
