import pytest

from olaf.experiments.configuration import configure, tuned
from olaf_ps.optimiser import learning_rate_of


def rate_with(**settings):
    return learning_rate_of(configure("CartPole-v1", **settings).jobs[0])


def test_gradients_get_the_tuned_rate():
    assert rate_with(ppo={"gamma": 0.9}) == tuned("CartPole-v1")["server"]["learning_rate"]


@pytest.mark.parametrize("change", [{"ppo": {"local_steps": 4}}, {"server": {"optimiser": "SGD"}}])
def test_another_kind_of_step_gets_its_own_default_rate(change):
    assert rate_with(**change) == 0.25


def test_a_rate_that_is_given_holds_for_local_steps():
    assert rate_with(ppo={"local_steps": 4}, server={"learning_rate": 0.5}) == 0.5
