from collections import Counter
from queue import SimpleQueue

import pytest

from olaf.monitoring import sampling
from olaf.monitoring.families import merged
from olaf.monitoring.learning import Learning
from olaf.monitoring.sampling import Sampled
from olaf.monitoring.server import ServerFigures
from olaf.monitoring.switch import switch_families
from olaf_core.age import AgeSummary
from olaf_core.status import ClusterStatus, ServerStatus, WorkerStatus
from tests.planned import plan_of


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(sampling, "_WAIT_S", 600)


class Clock:
    now_s = 1000.0

    def __call__(self):
        return self.now_s


def values(families):
    """By name, and by the values of the labels that are not the job's."""
    return {
        (
            s.name.removeprefix("olaf_"),
            *(v for k, v in s.labels.items() if k != "olaf_job"),
        ): s.value
        for family in families
        for s in family.samples
    }


def status_of(*workers, **changes):
    blank = dict.fromkeys(WorkerStatus.model_fields, 0)
    ages = dict.fromkeys(AgeSummary.model_fields, 1)
    aom, silence = AgeSummary(**ages | {"now_ms": 250}), AgeSummary(**ages | {"now_ms": 40})
    figures = {"version": 100, "env_steps": 0, "episodes": 0, "reward": None, "loss": None}
    return ServerStatus(
        **figures | {"counts": {}} | changes,
        clusters=[ClusterStatus(number=1, aom=aom, silence=silence)],
        workers=[blank | {"number": n} | worker for n, worker in enumerate(workers, 1)],
    )


def learn(learning, clock, lessons, every_s, busy_s):
    for _ in range(lessons):
        clock.now_s += every_s
        learning.lesson(100, 0.5, busy_s)
    found = values(learning.of_worker())
    return found["samples_per_second",], found["learner_busy_share",]


def test_rates_follow_the_last_ten_seconds_and_fall_when_learning_stops():
    learning = Learning("job", clock := Clock())
    assert not values(learning.of_worker())
    assert learn(learning, clock, 200, 0.1, 0.09) == pytest.approx((1000, 0.9))
    assert learn(learning, clock, 30, 0.5, 0.1) == pytest.approx((200, 0.2))
    clock.now_s += 60
    assert learn(learning, clock, 0, 0, 0)[0] < 2


def test_a_learner_slower_than_the_window_does_not_seem_idle():
    learning = Learning("job", clock := Clock())
    assert learn(learning, clock, 3, 50, 50) == pytest.approx((2, 1))
    clock.now_s += 30
    assert learn(learning, clock, 0, 0, 0)[1] > 0.5


def test_a_server_has_as_many_series_for_a_thousand_workers_as_for_one():
    def series(workers):
        status = status_of(*[{"version": 99}] * workers)
        return values(ServerFigures(plan_of().jobs[0], lambda: status).collect()).keys()

    assert series(1000) == series(1)


def test_ages_are_in_seconds_and_a_worker_that_has_left_does_not_lag():
    versions = [{"version": version} for version in (99, 98, 90)]
    status = status_of(*versions, {"has_left": True}, checkpoint_fault="no space")
    found = values(ServerFigures(plan_of().jobs[0], lambda: status).collect())
    assert (found["aom_seconds", "1"], found["silence_seconds", "1"]) == (0.25, 0.04)
    assert (found["version_lag", "median"], found["version_lag", "max"]) == (2, 10)
    assert (found["workers",], found["checkpoint_failing",]) == (3, 1)


def test_a_server_that_answers_but_sends_nothing_is_stuck_unless_its_job_is_done():
    statuses = [status_of(counts={"bytes_down": 5})]
    figures = ServerFigures(plan_of().jobs[0], lambda: statuses[-1], clock := Clock())

    def a_minute_later(**changes):
        statuses.append(status_of(**changes))
        clock.now_s += 60
        return figures.keeps_sending()

    assert figures.keeps_sending()
    assert a_minute_later(counts={"bytes_down": 6})
    assert not a_minute_later(counts={"bytes_down": 6})
    assert a_minute_later(counts={"bytes_down": 6}, is_finished=True)


def test_a_role_is_stuck_only_if_it_falls_silent_after_answering():
    answers = [None, "status", None]

    def read():
        if answer := answers.pop(0):
            return answer
        raise ConnectionError

    role, verdicts = Sampled(read, clock := Clock()), []
    while answers:
        clock.now_s += 1
        verdicts.append((role.still_answers(), role.answers()))
    assert verdicts == [(True, False), (True, True), (False, False)]


def test_a_read_that_hangs_holds_up_nobody_and_is_not_repeated(monkeypatch):
    answers, reads = SimpleQueue(), []
    role = Sampled(lambda: reads.append(1) or answers.get(), clock := Clock())
    answers.put("old")
    assert role.get() == "old"
    monkeypatch.setattr(sampling, "_WAIT_S", 0)
    for _ in range(3):
        clock.now_s += 1
        assert role.get() == "old"
    monkeypatch.setattr(sampling, "_WAIT_S", 600)
    answers.put("new")
    assert (role.get(), len(reads)) == ("new", 2)


def test_a_switchs_outcomes_add_up_to_what_it_received():
    counts = Counter(received=20, appended=9, departed=7, merged=5, replaced_reward=1)
    counts.update(dropped_full=3, dropped_quota=2)
    families = list(merged(switch_families(plan_of(), "s1", {0: Counter(forwarded=4), 1: counts})))
    found = values(families)
    assert len({family.name for family in families}) == len(families)
    assert sum(v for key, v in found.items() if key[0] == "switch_segments_total") == 20
    assert found["switch_waiting_segments", "s1"] == 2
    assert found["switch_packets_total", "s1", "forwarded"] == 4
