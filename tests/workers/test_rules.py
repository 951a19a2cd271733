import math

import pytest

from olaf_core.errors import InputError
from olaf_core.experiment.job import SendSettings
from olaf_workers.rules import Feedback, find_rule


@pytest.mark.parametrize(
    ("rule", "congested", "since_ack_ms", "probability"),
    [
        ("decay", True, 0, 0.25 + 0.2),
        ("decay", False, 20, 0.25 + 0.2 / math.e),
        ("boost", False, 0, 1),
        ("boost", True, 100, 0.25),
        ("boost", True, 150, 0.25 + 0.005 * 50),
        ("boost", True, 9999, 1),
        ("always", True, 0, 1),
    ],
)
def test_each_rule_gives_its_formula(rule, congested, since_ack_ms, probability):
    feedback = Feedback(congested, 8, 1.0, capacity_updates=2, since_ack_ms=since_ack_ms)
    assert find_rule(rule)(feedback, SendSettings()) == pytest.approx(probability)


def test_a_mistyped_rule_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'decay'"):
        find_rule("decai")
