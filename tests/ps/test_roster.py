"""Who is in the roster as workers come, go and misbehave, and what the totals then are."""

import itertools
import math

import numpy as np
import pytest

from olaf_core.checkpoint import Checkpoint
from olaf_core.status import ServerStatus
from olaf_core.wire import Kind, Olaf, Segment, Verdict
from olaf_core.wire.checksum import mark_of_run, with_checksum
from olaf_core.wire.layouts import JOIN, REPORT, WELCOME
from olaf_ps.server import ParameterServer
from tests.planned import plan_of, random_model


class Workers:
    """Plays workers, each at the UDP port by which a test calls it, and their switch."""

    def __init__(self):
        job = plan_of().jobs[0]
        self.server = ParameterServer(job, Checkpoint.initial(random_model(job.sharding.shape)), 9)
        self.now_us, self._seqs = 0, itertools.count(1)

    def join(self, port, number=0, run="", **fields):
        join = JOIN.pack(kind=Kind.JOIN, udp_port=port, **self._header(number), **fields)
        answers = self._send(with_checksum(join, mark_of_run(run)))
        return next(WELCOME.unpack(answer) for answer in answers if answer[1] == Kind.WELCOME)

    def report(self, number, steps, life=1, mean=2.0, **fields):
        fields = {"env_steps": steps, "samples": steps, "updates_sent": 1} | fields
        head = REPORT.pack(kind=Kind.REPORT, worker_epoch=life, **self._header(number), **fields)
        body = np.array([mean, mean * mean] * 3, ">f8").tobytes()
        self._send(with_checksum(head + body, mark_of_run("")))

    def update(self, number, lanes, **fields):
        fields = {"scale": -12, "generated_us": self.now_us + 1} | fields
        segment = Segment(bias=1, lanes=[2] * lanes, **fields)
        self._send(bytes(Olaf(**self._header(number)) / segment))

    def wait(self, seconds):
        self.now_us += round(1e6 * seconds)
        self.server.poll(self.now_us)

    @property
    def status(self):
        return self.server.status(self.now_us)

    def _header(self, number):
        seq = next(self._seqs)
        return {"job": 1, "cluster": 1, "worker": number, "server_epoch": 9, "epoch": 5, "seq": seq}

    def _send(self, datagram):
        self.server.receive(datagram, self.now_us)
        return self.server.poll(self.now_us)


@pytest.fixture
def workers():
    return Workers()


def test_a_silent_worker_is_forgotten_and_its_number_and_seat_go_to_the_next(workers):
    assert [workers.join(port).worker for port in (1, 2)] == [5, 6]
    workers.report(5, steps=10)
    workers.wait(9)
    workers.report(6, steps=1)
    workers.wait(2)
    assert list(workers.server.roster.members) == [6]
    assert [worker.has_left for worker in workers.status.workers] == [True, False]
    assert workers.join(3).worker == 5
    assert [member.seat for member in workers.server.roster.listed()] == [2, 1]
    workers.report(5, steps=3, life=2)
    assert workers.status.env_steps == workers.server.checkpoint().moments.count == 14


def test_a_worker_that_wakes_counts_once_even_if_another_had_its_number_meanwhile(workers):
    for port, life, steps in [(1, 1, 10), (2, 2, 5), (1, 1, 12)]:
        assert workers.join(port, number=5 * (steps == 12)).worker == 5
        workers.report(5, steps, life)
        workers.wait(11)
    moments = workers.server.checkpoint().moments
    assert (workers.status.env_steps, moments.count, moments.total[0]) == (17, 17, 34)


def test_a_number_is_not_taken_from_its_holder_unless_the_plan_lists_it(workers):
    assert [workers.join(port, 5).worker for port in (1, 2)] == [5, 6]
    assert [workers.join(port, 1).worker for port in (3, 4)] == [1, 1]


def test_a_planned_worker_that_was_forgotten_is_listed_again_by_its_reports(workers):
    workers.join(1, number=1)
    workers.wait(11)
    assert not workers.server.roster.members
    workers.report(1, steps=1)
    assert list(workers.server.roster.members) == [1]


def test_a_worker_of_another_run_is_told_so_and_not_listed(workers):
    workers.join(1)
    assert workers.join(2, run="earlier").verdict == Verdict.OTHER_RUN
    assert list(workers.server.roster.members) == [5]


def test_another_model_bars_its_address_until_it_is_mended_and_not_the_number_it_claims(workers):
    workers.join(1, number=1)
    assert workers.join(2, number=1, parameters=7).verdict == Verdict.OTHER_MODEL
    listed = [(m.address.udp_port, m.is_shut_out) for m in workers.server.roster.listed()]
    assert listed == [(2, True), (1, False)]
    assert workers.join(2).verdict == Verdict.WELCOME
    assert not workers.status.shut_out


@pytest.mark.parametrize(
    ("misdeed", "reason"),
    [
        (lambda w: w.report(2, 0, mean=math.nan, samples=9), "NaN statistics"),
        (lambda w: w.report(2, 0, mean=1e9, samples=1 + w.now_us), "huge statistics"),
        (lambda w: w.report(2, 0, reward=1e9 + w.now_us), "huge rewards"),
        (lambda w: w.report(2, 0, reward=-math.inf), "huge rewards"),
        (lambda w: w.report(2, 2**60), "huge counts"),
        (lambda w: w.update(2, lanes=256), "updates of another model's shape"),
    ],
)
def test_a_worker_that_goes_on_sending_absurd_values_is_named_and_counts_for_nothing(
    workers, misdeed, reason
):
    for number in (1, 2):
        workers.join(number, number)
    for turn in range(8):
        assert not workers.status.shut_out
        workers.report(1, steps=turn, reward=3)
        misdeed(workers)
        workers.wait(0.5)
    workers.report(2, steps=100, reward=5)  # Until the controller has told the switch.
    status = workers.status
    assert [(worker.number, worker.reason) for worker in status.shut_out] == [(2, reason)]
    assert (status.env_steps, status.reward, status.version) == (7, 3, 0)
    assert workers.server.checkpoint().moments.total.tolist() == [14] * 3
    assert workers.join(2, 2).verdict == Verdict.SHUT_OUT
    workers.join(3, 2)
    workers.report(2, steps=100, life=2)
    assert workers.status.env_steps == 107


def test_large_values_are_the_tasks_own_once_most_workers_send_them(workers):
    for number in (1, 2, 3):
        workers.report(number, steps=1)
    workers.report(1, steps=10, reward=3e9)
    assert (workers.status.env_steps, workers.status.reward) == (12, 0)
    for number in (2, 3, 1, 2):
        workers.report(number, steps=10, reward=3e9)
    assert (workers.status.env_steps, workers.status.reward) == (30, 3e9)


@pytest.mark.parametrize("spike", [1e9, 3e38])
def test_one_spike_that_stays_in_a_workers_totals_costs_it_only_its_statistics(workers, spike):
    workers.join(2, 2)
    workers.report(2, steps=5)
    for steps in range(10, 40):
        workers.report(1, steps)
        workers.report(2, steps, mean=spike / math.sqrt(steps))  # The squares' sum stands still.
        workers.wait(0.5)
    assert (workers.status.shut_out, workers.status.env_steps) == ((), 78)
    assert workers.server.checkpoint().moments.total.tolist() == [2 * (39 + 5)] * 3


def test_the_first_worker_to_end_a_long_episode_of_huge_rewards_is_not_shut_out(workers):
    workers.join(2, 2)
    for steps in range(30):
        workers.report(1, steps, reward=math.nan)
        workers.report(2, steps, reward=1e9)
        workers.wait(0.5)
    workers.report(1, 30, reward=1e9)
    assert (workers.status.shut_out, workers.status.reward) == ((), 1e9)


@pytest.mark.parametrize("is_alone", [False, True])
def test_the_first_to_send_sets_the_scale_only_if_no_other_soon_sends(workers, is_alone):
    workers.join(2, 2)
    for steps in range(1, 9):
        workers.report(2, steps, mean=1e9)
        if not is_alone:
            workers.report(1, steps)
        workers.wait(0.5)
    assert len(workers.status.shut_out) == (not is_alone)
    assert workers.server.checkpoint().moments.total[0] == 8 * (1e9 if is_alone else 2)


def test_a_rare_spike_is_refused_and_forgiven(workers):
    workers.join(2, 2)
    for turn in range(1, 20):
        workers.report(1, steps=turn)
        workers.report(2, steps=turn, reward=1e9)
        for _ in range(3):
            workers.wait(4)
            workers.report(1, steps=turn)
            workers.report(2, steps=turn)
    assert (workers.status.shut_out, workers.status.counts["absurd_reports"]) == ((), 19)


def shut_out(workers, number):
    while number not in [worker.number for worker in workers.status.shut_out]:
        assert workers.now_us < 9e6
        workers.wait(0.5)
        workers.report(number, steps=1, reward=1e9 + workers.now_us)


def test_a_worker_that_is_shut_out_moves_no_weight_though_the_switch_still_admits_it(workers):
    lanes = plan_of().jobs[0].sharding.lanes(0)
    workers.join(2, 2)
    workers.report(1, steps=1)
    shut_out(workers, 2)
    workers.update(2, lanes)
    assert workers.status.counts.get("applied", 0) == 0
    workers.update(1, lanes)
    assert workers.status.counts["applied"] == 1


def test_a_worker_that_is_shut_out_does_not_help_another_to_raise_a_limit(workers):
    for number in (1, 2, 3):
        workers.join(number, number)
        workers.report(number, steps=1)
    workers.report(2, steps=2, mean=1e9)
    shut_out(workers, 2)
    workers.report(2, steps=3, reward=1e9)
    workers.report(3, steps=2, mean=1e9, reward=1e9)
    assert workers.status.reward == 0
    assert workers.server.checkpoint().moments.total[0] < 10


def test_a_worker_whose_huge_updates_have_no_time_is_shut_out_too(workers):
    workers.join(2, 2)
    for turn in range(8):
        workers.report(1, steps=turn)
        workers.update(2, plan_of().jobs[0].sharding.lanes(0), scale=30 + turn, generated_us=0)
        workers.wait(0.5)
    assert [(w.number, w.reason) for w in workers.status.shut_out] == [(2, "huge updates")]


@pytest.mark.parametrize("figure", ["least_probability", "loss", "reward", "samples"])
@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_no_figure_in_a_report_makes_the_status_unreadable(workers, figure, value):
    workers.report(1, steps=1, **{figure: value})
    assert ServerStatus.model_validate_json(workers.status.model_dump_json()) == workers.status
