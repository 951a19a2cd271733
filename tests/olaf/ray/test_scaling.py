from itertools import pairwise

import pytest

from olaf.launch.ray import scaler
from olaf.launch.ray.scaling import Load, Size, resized
from olaf_core.experiment.scaling import ScalingSettings
from olaf_workers.experience import Backlog, BufferUnreachableError
from tests.planned import plan_of

SETTINGS = ScalingSettings(min_generators=2, max_generators=40)
STARVED, EASY, FULL = Load(0.0, 5.0), Load(0.4, 50.0), Load(1.0, 50.0)


def counts(generators, loads):
    size, seen = Size(generators), []
    for load in loads:
        size = resized(size, load(size.generators) if callable(load) else load, SETTINGS)
        seen.append(size.generators)
    return seen


def needing(enough):
    return lambda generators: FULL if generators >= enough else STARVED


def test_starved_workers_get_half_as_many_again_up_to_the_most():
    assert counts(8, [STARVED] * 5) == [12, 18, 27, 40, 40]


def test_a_lasting_surplus_removes_a_tenth_down_to_the_fewest():
    assert counts(30, [FULL] * 4) == [30, 27, 27, 25]
    assert counts(3, [FULL] * 6) == [3, 2, 2, 2, 2, 2]


def test_a_middling_backlog_or_a_passing_surplus_changes_nothing():
    assert counts(8, [EASY, FULL] * 5) == [8] * 10


def test_old_trajectories_remove_generators_only_if_there_is_a_backlog():
    assert counts(8, [Load(0.4, 1500.0)] * 2) == [8, 7]
    assert counts(8, [Load(0.1, 1500.0)]) == [12]


@pytest.mark.parametrize("enough", [3, 7, 25])
def test_a_load_between_two_numbers_is_tried_ever_more_rarely(enough):
    late = counts(2, [needing(enough)] * 1000)[350:]
    assert sum(count < enough for count in late) <= len(late) / 60
    assert max(late) <= enough * 1.1
    assert not any(one < enough and following < enough for one, following in pairwise(late))


def test_a_load_that_falls_is_followed_in_spite_of_earlier_caution():
    seen = counts(2, [needing(25)] * 500 + [needing(2)] * 170)
    assert seen[-1] == 2


class ScriptedBuffer:
    def __init__(self):
        self.is_full = self.is_learnt_from = self.is_down = False
        self._acknowledged = 0

    def backlog(self):
        if self.is_down:
            raise BufferUnreachableError("down")
        self._acknowledged += self.is_learnt_from
        return Backlog(steps=10**6 * self.is_full, acknowledged=self._acknowledged)


@pytest.fixture
def watched(monkeypatch, tmp_path):
    """A buffer, and a function that gives the number of generators after each further period."""
    buffer, seconds = ScriptedBuffer(), iter(range(10**6))
    monkeypatch.setattr(scaler, "open_buffer", lambda _: buffer)
    job = plan_of(jobs=[{"generators": 4, "scaling": {"max_generators": 20}}]).jobs[0]
    watcher = scaler.Scaler(job, tmp_path / "log")
    return buffer, lambda periods: [
        [watcher.generators(next(seconds)) for _ in range(20)][-1] for _ in range(periods)
    ]


def test_the_first_period_and_the_one_after_a_change_are_not_judged(watched):
    buffer, after = watched
    buffer.is_learnt_from = True
    assert after(4) == [4, 6, 6, 9]


def test_a_buffer_that_is_full_while_no_worker_learns_keeps_its_generators(watched):
    buffer, after = watched
    buffer.is_full = True
    assert after(5) == [4] * 5
    buffer.is_learnt_from = True
    assert after(3) == [4, 4, 3]
    buffer.is_learnt_from = False
    assert after(5) == [3] * 5


def test_a_buffer_that_is_down_changes_nothing(watched):
    buffer, after = watched
    buffer.is_learnt_from = buffer.is_down = True
    assert after(5) == [4] * 5
