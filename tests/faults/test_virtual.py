"""Faults of the protocol, against the compiled P4 program in virtual time."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from olaf_core.errors import ShutOutError
from olaf_core.model import Moments
from olaf_core.wire import Kind
from olaf_core.wire.layouts import OLAF, REPORT, ROUND, SEGMENT, WELCOME
from olaf_core.wire.serial import wrap
from olaf_workers.totals import Totals
from tests.faults.damage import Weather, flipped, with_field
from tests.planned import plan_of
from tests.simulated import Simulated
from tests.test_protocol import FAST_LEARNING, GOAL, assert_converged_and_in_step, descend

SGD = {"server": {"optimiser": "sgd", "learning_rate": 0.01}}
WEIGHTS = len(GOAL)


def simulated(learn=descend, job=FAST_LEARNING, compute_us=30_000, start_us=0, **table):
    plan = plan_of(jobs=[job], **{"topology": {"bottleneck": "20mbit", "delay": "1ms"}} | table)
    return Simulated(plan, learn, compute_us=compute_us, start_us=start_us)


def once(tap, kind, change):
    """Changes the next datagram of that kind."""

    def mangle(datagram):
        if datagram[1] != kind:
            return [datagram]
        tap.mangle = lambda later: [later]
        return change(datagram)

    tap.mangle = mangle


def moved(name, by, layout=OLAF):
    return lambda datagram: [with_field(datagram, layout, name, lambda value: wrap(value + by))]


def expose(sim, taps, weather):
    def mangle(tap, datagram):
        for delay_s, copy in weather(datagram):
            sim.network.at(sim.now_us + round(1e6 * delay_s), partial(tap.deliver, copy))
        return []

    for tap in taps:
        tap.mangle = partial(mangle, tap)


def all_taps(sim):
    return [sim.up, sim.down, *(tap for link in sim.links.values() for tap in (link.up, link.down))]


class Ledger:
    """Each update is 1 at a weight of its own, so the server's sums show which it applied."""

    def __init__(self, **table):
        self.authors = []
        self.applied = np.zeros(4 * 640)
        self.sim = sim = simulated(self._learn, SGD, **table)
        deliver = sim.up.deliver

        def count(datagram):
            before = sim.server.counts["applied"]
            deliver(datagram)
            if sim.server.counts["applied"] > before:
                head, lanes = SEGMENT.unpack(datagram), datagram[SEGMENT.size :]
                values = (np.frombuffer(lanes, ">u2") - float(head.bias)) * 2.0**head.scale
                self.applied[640 * head.shard :][: len(values)] += values

        sim.up.deliver = count

    def heard_over(self, seconds):
        """The workers of which an update from that time was applied."""
        first = len(self.authors)
        self.sim.run(seconds)
        return {
            number for at, number in enumerate(self.authors) if at >= first and self.applied[at]
        }

    def _learn(self, _sim, number, _model):
        update = np.zeros(WEIGHTS, np.float32)
        update[len(self.authors)] = 1
        self.authors.append(number)
        return update, None, False


DAMAGE = {
    "a worker's number": (lambda sim: sim.links[1].up, Kind.SEGMENT, "seq"),
    "a worker's epoch": (lambda sim: sim.links[1].up, Kind.SEGMENT, "epoch"),
    "the switch's number": (lambda sim: sim.up, Kind.SEGMENT, "seq"),
    "the switch's epoch": (lambda sim: sim.up, Kind.SEGMENT, "epoch"),
    "the server's epoch": (lambda sim: sim.down, Kind.ACK, "server_epoch"),
}


@pytest.mark.parametrize("what", DAMAGE)
def test_a_header_that_leaps_ahead_stalls_nobody_and_lets_no_old_segment_in_again(what):
    ledger, (tap_of, kind, name) = Ledger(), DAMAGE[what]
    sim, old = ledger.sim, []
    for tap in (sim.up, sim.links[1].up):
        tap.mangle = lambda datagram, tap=tap: old.append((tap, datagram)) or [datagram]
    sim.run(0.3).up.mangle = sim.links[1].up.mangle = lambda datagram: [datagram]
    for leap in (2**20, 2**31 - 2**10):
        once(tap_of(sim), kind, moved(name, leap))
        sim.run(0.6)
        for tap, datagram in old:
            tap.deliver(datagram)
        assert ledger.heard_over(0.2) == {1, 2, 3, 4}
    assert ledger.applied.max() == 1


def test_a_copy_whose_number_was_damaged_is_known_by_its_content():
    ledger = Ledger()
    ledger.sim.up.mangle = lambda datagram: [datagram, *moved("seq", 32)(datagram)]
    assert ledger.heard_over(0.5) == {1, 2, 3, 4}
    assert ledger.applied.max() == 1


def test_a_worker_that_is_told_to_knock_for_nothing_loses_no_update():
    ledger = Ledger()
    ledger.sim.down.mangle = lambda d: moved("worker", d[1] == Kind.HEARTBEAT)(d)
    ledger.sim.run(0.5).settle()
    assert ledger.sim.count("dropped_epoch") > 10
    assert ledger.applied.sum() == len(ledger.authors)


def test_a_healthy_congested_run_sees_no_cure():
    sim = simulated(topology={"bottleneck": "1mbit", "delay": "3ms"}).run(4)
    assert sim.count("merged") > sim.count("departed")
    assert [sim.count(name) for name in ("dropped_duplicate", "dropped_epoch", "expired")] == [
        0
    ] * 3


@pytest.mark.parametrize(
    ("tap_of", "kind", "change"),
    [
        (lambda sim: sim.links[1].up, Kind.SEGMENT, moved("epoch", 2**30)),
        (lambda sim: sim.down, Kind.ROUND, moved("version", 2**20, ROUND)),
    ],
    ids=["a worker's epoch", "a round's version"],
)
def test_rounds_go_on_after_a_damaged_header(tap_of, kind, change):
    sim = simulated(queue={"mode": "sync"}).run(0.3)
    once(tap_of(sim), kind, change)
    before = sim.run(4).status().workers[0].updates_sent
    assert sim.run(0.4).status().workers[0].updates_sent > before + 2


def test_a_server_and_a_worker_that_restart_with_their_clocks_set_back_are_followed():
    sim = simulated().run(0.3)
    sim.start_server(sim.server.checkpoint(), epoch=wrap(-36_000))
    sim.run(0.3).start_worker(1, epoch=wrap(-36_000))
    assert_converged_and_in_step(sim.run(2.5))
    assert sim.server.roster.named_us[1] > 3e6
    assert sim.status().workers[0].updates_sent == sim.sessions[1].sender.updates_sent


@pytest.mark.parametrize("kind", [Kind.REPORT, Kind.WELCOME])
def test_no_single_bit_of_a_report_or_a_welcome_changes_anything(kind):
    sim = simulated()
    tap, size = (
        (sim.up, REPORT.size + 56) if kind == Kind.REPORT else (sim.links[1].down, WELCOME.size)
    )
    sim.run(0.2 * (kind == Kind.REPORT)).sessions[1].totals.add(
        7, 1, 0.0, Moments.of(np.ones((7, 3)))
    )
    once(
        tap, kind, lambda datagram: [*(flipped(datagram, bit) for bit in range(8 * size)), datagram]
    )
    sim.run(0.3)
    checkpoint, session = sim.server.checkpoint(), sim.sessions[1]
    steps = 7 * (kind == Kind.REPORT)  # A first welcome begins the totals.
    assert (checkpoint.env_steps, checkpoint.moments.count) == (steps, steps)
    assert checkpoint.moments.squares.tolist() == [steps] * 3
    assert [worker.number for worker in sim.status().workers] == [1, 2, 3, 4]
    assert (session.number, session.server_epoch, session._clock.offset_us) == (1, 1, 0)


@pytest.mark.parametrize(
    ("seed", "mode"),
    [
        (0, "olaf"),
        *(pytest.param(seed, "olaf", marks=pytest.mark.slow) for seed in range(1, 6)),
        *(pytest.param(0, mode, marks=pytest.mark.slow) for mode in ("fifo", "sync", "periodic")),
    ],
)
def test_training_converges_with_every_kind_of_damage_on_every_link(seed, mode):
    sim = simulated(seed=seed, queue={"mode": mode})
    weather = Weather(sim.rng, loss=0.1, duplication=0.2, reordering=0.2, corruption=0.2)
    expose(sim, all_taps(sim), weather)
    sim.run(4)
    assert min(weather.done.values()) > 100
    assert sim.status().counts["applied"] > 0
    weather.loss = weather.corruption = weather.reordering = weather.duplication = 0
    assert_converged_and_in_step(sim.run(9 if mode == "sync" else 2))
    assert min(sim.server.roster.named_us[n] for n in sim.sessions) > sim.now_us - 3e6
    assert [cluster.number for cluster in sim.status().clusters] == [1, 2]
    assert not sim.status().shut_out


def test_nothing_is_applied_twice_under_loss_duplication_and_reordering():
    ledger = Ledger()
    weather = Weather(ledger.sim.rng, loss=0.2, duplication=0.2, reordering=0.2)
    expose(ledger.sim, all_taps(ledger.sim), weather)
    assert ledger.heard_over(2) == {1, 2, 3, 4}
    assert ledger.applied.max() == 1


def test_a_worker_that_missed_many_small_patches_does_not_hold_up_the_versions_of_all():
    job = {"server": {"learning_rate": 1e-7}}
    sim = simulated(job=job, topology={"bottleneck": "300kbit"}).run(2)
    sim.links[2].down.mangle = lambda _: []
    sim.run(2).links[2].down.mangle = lambda datagram: [datagram]
    assert 40 < sim.status().version - sim.sessions[2].follower.version < 128
    before = sim.run(1).status().version
    assert sim.run(1).status().version > before + 5
    assert sim.sessions[2].follower.version > before


def test_workers_that_put_no_checksum_on_anything_join_report_and_train(monkeypatch):
    for module in ("session", "totals"):
        monkeypatch.setattr(f"olaf_workers.{module}.with_checksum", lambda datagram, _: datagram)
    assert_converged_and_in_step(simulated().run(2))


def scaled(factors):
    def learn(sim, number, model):
        factor = factors.get(number, 1) if sim.now_us > 300_000 else 1
        return factor * (model.weights - GOAL), 1.0, True

    return learn


def test_a_worker_with_huge_updates_is_told_that_it_is_shut_out_and_moves_no_weight():
    sim = simulated(scaled({2: 1e9}), SGD).run(3.6)
    assert [(w.number, w.reason) for w in sim.status().shut_out] == [(2, "huge updates")]
    assert np.abs(sim.server.checkpoint().weights).max() < 1
    sim.links[2].down.mangle = lambda datagram: [datagram] * (datagram[1] == Kind.WELCOME)
    with pytest.raises(ShutOutError):
        sim.run(0.5)


def test_workers_whose_gradients_all_grow_huge_are_honest():
    sim = simulated(scaled(dict.fromkeys(range(1, 5), 1e9))).run(1)
    before = sim.status().counts
    after = sim.run(3).status()
    assert after.counts["absurd"] == before["absurd"] < 40
    assert after.counts["applied"] > 3 * before["applied"]
    assert not after.shut_out


@pytest.mark.parametrize(
    ("queue", "cluster"), [({}, {}), ({"capacity": 6}, {"quota": 3})], ids=["default", "quota"]
)
def test_a_cluster_that_floods_leaves_the_other_its_half_of_the_link(queue, cluster):
    job = FAST_LEARNING | {"clusters": [cluster | {"workers": 12}, {"workers": 1}]}
    job |= {"send": {"rule": "always"}}
    sim = simulated(job=job, topology={"bottleneck": "1mbit"}, queue=queue)
    clusters = []
    sim.up.mangle = lambda d: clusters.extend([d[3]] * (d[1] == Kind.SEGMENT)) or [d]
    sim.run(1.5)
    assert sim.count("received") > 10 * len(clusters)
    assert clusters.count(2) > 0.4 * len(clusters)


def test_every_number_and_clock_wraps_in_mid_run(monkeypatch):
    near = 2**32 - 50
    monkeypatch.setattr("olaf_workers.session.Totals", partial(Totals, reports=2**32 - 3))
    sim = simulated(start_us=2**48 - 1_000_000)
    sim.start_server(replace(sim.server.checkpoint(), version=near), epoch=2**32 - 1)
    switch = sim.network.switches["s1"].switch
    for name in ("read_ptr", "append_out_addr", "write_ptr", "append_available_addr"):
        switch.register(name).write(0, near)
    for name in ("last_sent", "last_credited"):
        switch.register(name).write(1, near)
    for number in sim.sessions:
        sim.start_worker(number, epoch=2**32 - 1)
        sim.sessions[number].sender._seq = sim.sessions[number].sender.updates_sent = near
    sim.run(0.2)
    for _ in range(3):
        sim.sessions[1].totals.add(5, 2**31 - 1, 0.0, None)
        sim.run(0.2)
    once(sim.links[1].up, Kind.SEGMENT, moved("seq", 2**20))  # So that its epoch moves on.
    assert_converged_and_in_step(sim.run(2.5))
    status = sim.status()
    assert (status.env_steps, status.episodes) == (15, 3 * (2**31 - 1))
    assert status.version == status.workers[0].version > 2**32 + 50
    assert 50 < switch.register("read_ptr").read(0) < 10_000
    assert sim.server.roster.named_us[1] > 2**48 + 2e6
    assert (sim.count("waiting"), sim.count("dropped_silent"), sim.count("timeouts")) == (0, 0, 0)
