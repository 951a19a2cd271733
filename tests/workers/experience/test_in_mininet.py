import pytest

from tests.olaf.networks import Checkout, needs_mininet

EXPERIMENT = """
jobs = [{env = "CartPole-v1", clusters = 1, workers = 1, generators = 1, max_steps = 5000}]
"""


@needs_mininet
@pytest.mark.slow
def test_a_worker_on_its_own_host_reaches_the_buffer(tmp_path):
    with Checkout(tmp_path).network(EXPERIMENT, "embedded") as checkout:
        _, summary = checkout.json("train", "--network")
    assert summary["env_steps"] >= 5000
    assert summary["model_version"] > 0
