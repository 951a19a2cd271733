"""Experiment files as editors save them, and as people type and paste them."""

import pytest

from olaf_core.errors import InputError
from olaf_core.experiment import read_experiment

SAMPLE = '[[jobs]]\nworkers = 3\n\n[topology]\ndelay = "2ms"\n'


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "my.toml").write_bytes(text.encode(encoding))
        return read_experiment(tmp_path / "my.toml")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "\N{BYTE ORDER MARK}" + SAMPLE,
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("3", '"3"'),
        SAMPLE.replace("2ms", "2\N{NO-BREAK SPACE}MS"),
    ],
)
def test_a_harmless_variant_reads_the_same(read, text):
    experiment = read(text)
    assert (experiment.jobs[0].workers, experiment.topology.delay) == (3, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (" \n", "is empty"),
        (f"```toml\n{SAMPLE}```\n", "remove the Markdown fence"),
        ("seed =\N{NO-BREAK SPACE}1", "retype the NO-BREAK SPACE"),
        ("[queue]\nmode = “fifo”", "retype the LEFT DOUBLE QUOTATION MARK"),
        ("[topology]\ndelay = 20ms  # each way", 'put text and units in "quotes"'),
        ("[[jobs]]\nenv = CartPole-v1", "in 'env = CartPole-v1'; put text"),
        ("[topology]\nloop = True", "lower case"),
        ("[topology]\nloss = .5", "a 0 before the point"),
        ("[[jobs]]\nmax_steps = 1,000,000", "without commas"),
        ("seed: 1", "write key = value"),
        ("seed = [", "end of document"),
        ("[[jobs]]\nname = 'my run'", "'my run' is not a name; write one word"),
        ("seed = '\N{ZERO WIDTH JOINER}x'", "should be a valid integer"),
        ('format = "1"', "write format = 1"),
        ("[[jobs]]\nworkers = true", "`workers` is true; give it a number"),
        ("[[jobs]]\ntarget_reward = false", "`target_reward` is false; give it a number"),
    ],
)
def test_a_slip_gets_one_line_that_names_its_cause(read, text, message):
    with pytest.raises(InputError) as error:
        read(text)
    assert message in str(error.value)
    assert "\n" not in str(error.value)


def test_another_encoding_is_named_as_the_cause(read):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(SAMPLE, "utf-16")


@pytest.mark.parametrize("rate", ["10 Mbit/s", "10mbps", "10MBIT", "0.01 Gbps", "1e7bit"])
@pytest.mark.parametrize("loss", ['"5%"', '"5 %"', "0.05"])
def test_a_quantity_reads_the_same_however_it_is_spelled(read, rate, loss):
    text = f'[topology]\nbottleneck = "{rate}"\nloss = {loss}\n[queue]\nmode = "FIFO"\n'
    experiment = read(text)
    topology = experiment.topology
    assert (topology.bottleneck, topology.loss, experiment.queue.mode) == (1e7, 0.05, "fifo")


def test_a_key_in_another_case_is_named_with_its_file_and_its_spelling(read):
    with pytest.raises(InputError, match=r"my\.toml: topology: .*'Delay'; did you mean 'delay'"):
        read(SAMPLE.replace("delay", "Delay"))
