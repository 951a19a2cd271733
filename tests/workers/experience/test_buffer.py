"""What every back end must do: in memory over gRPC, Redis and Valkey."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from olaf_core.errors import RunError
from olaf_workers.experience import BufferUnreachableError, BundleError, Delivery
from olaf_workers.experience.backend import Demand, Limits
from olaf_workers.experience.line import Line
from tests.workers.experience.samples import AT_ONCE, bundle, labels, outcomes, put, take, until

NEVER_S = 600  # A call that waits this long fails by the test's own timeout.


@pytest.fixture
def stop():
    return Event()


@pytest.fixture
def threads(deployment, stop):
    with ThreadPoolExecutor(8) as pool:
        yield pool
        stop.set()


def test_a_bundle_comes_out_as_it_went_in(deployment):
    buffer = deployment.open()
    arrays = {"observations": np.random.default_rng(0).random((6, 10, 30_000), np.float32)}
    sent = bundle(3, arrays=arrays)
    assert buffer.put(sent, AT_ONCE)
    [received] = take(buffer).bundles
    assert np.array_equal(received.arrays["observations"], arrays["observations"])
    assert (received.trajectories, received.steps, received.generator) == (10, 50, 3)
    assert received.ended_us == pytest.approx(sent.ended_us, abs=5e6)


def test_the_end_time_is_told_by_the_clock_of_whoever_takes_it(deployment, monkeypatch):
    buffer, day_us, sent = deployment.open(), 86_400 * 10**6, bundle()
    buffer.put(sent, AT_ONCE)
    monkeypatch.setattr(
        "olaf_workers.experience.buffer.now_us", lambda: time.monotonic_ns() // 1000 + day_us
    )
    [received] = take(deployment.client()).bundles
    assert received.ended_us == pytest.approx(sent.ended_us + day_us, abs=5e6)


def test_workers_get_whole_bundles_in_order_and_none_twice(deployment):
    one, other = deployment.open(), deployment.client()
    put(one, 1, 2, 3, 4, 5)
    first, second = take(one, 60), take(other, 100)
    assert (labels(first), labels(second)) == ([1, 2], [3, 4])
    one.acknowledge(first)
    one.acknowledge(first)
    backlog = other.backlog()
    assert (backlog.trajectories, backlog.steps, backlog.held) == (10, 50, 20)
    assert backlog.bytes == 3 * len(bundle().encode())
    assert min(backlog.oldest_age_ms, backlog.recent_age_ms) > 0
    assert outcomes(backlog) == {"acknowledged": 20}


def test_a_worker_waits_for_its_least_and_takes_up_to_its_most(deployment, threads):
    buffer = deployment.open()
    put(buffer, 1)
    waiting = threads.submit(take, buffer, 500, least_steps=150, timeout_s=NEVER_S)
    put(buffer, 2, 3)
    assert labels(waiting.result()) == [1, 2, 3]
    put(buffer, 4)
    assert labels(take(buffer, 500, timeout_s=0.02)) == [4]
    assert take(buffer, 500, timeout_s=0.02) == Delivery()


def test_a_worker_does_not_wait_for_generators_that_have_paused(deployment):
    buffer = deployment.open(ahead=1)
    put(buffer, 1, 2)
    assert labels(take(buffer, 500, timeout_s=NEVER_S)) == [1, 2]


@pytest.mark.parametrize("limit", [{"capacity": 30}, {"max_megabytes": 0.0035}])
def test_the_oldest_make_way_in_a_full_buffer_and_held_ones_count(deployment, limit):
    buffer = deployment.open(**limit)
    put(buffer, 1, size=1000)
    assert labels(take(buffer)) == [1]
    put(buffer, *range(2, 11), size=1000)
    backlog = buffer.backlog()
    assert (outcomes(backlog), backlog.has_room) == ({"overflowed": 70}, False)
    assert labels(take(buffer)) == [9, 10]
    with pytest.raises(BundleError, match="more than the buffer holds"):
        put(buffer, 1, size=4000, trajectories=31)


def test_what_waits_too_long_is_evicted(deployment):
    buffer = deployment.open(max_age="5ms")
    put(buffer, 1, 2)
    time.sleep(0.01)
    assert labels(take(buffer)) == []
    assert (outcomes(buffer.backlog()), buffer.backlog().bytes) == ({"expired": 20}, 0)


@pytest.mark.parametrize("newest", [100, 2])  # The second has just wrapped.
def test_what_lags_too_far_or_predates_a_restart_is_evicted(deployment, newest):
    buffer = deployment.open(max_lag=5)
    for label, (lag, epoch) in enumerate([(6, 7), (5, 7), (6, 7), (0, 6), (9, 8), (-1, 7), (0, 0)]):
        put(buffer, label, version=(newest - lag) % 2**32, server_epoch=epoch)
    assert labels(take(buffer, version=newest)) == [1, 4, 5, 6]
    assert outcomes(buffer.backlog()) == {"lagged": 30}


def test_generators_pause_and_resume_one_for_each_bundle_taken(deployment, threads, stop):
    buffer = deployment.open(ahead=1.5)
    assert buffer.put(bundle(), stop)
    assert buffer.put(bundle(), stop)
    paused = [threads.submit(buffer.put, bundle(), stop) for _ in range(4)]
    until(lambda: buffer.backlog().received == 60)
    take(buffer, 150)
    time.sleep(0.3)
    assert not any(each.done() for each in paused)
    take(buffer, 50)
    until(lambda: any(each.done() for each in paused))
    time.sleep(0.3)
    assert sum(each.done() for each in paused) == 1
    take(buffer)
    assert all(each.result() for each in paused)


def test_a_paused_generator_can_be_stopped(deployment, threads, stop):
    buffer = deployment.open(ahead=0.1)
    paused = threads.submit(buffer.put, bundle(), stop)
    until(lambda: buffer.backlog().received)
    stop.set()
    assert paused.result()


def test_closing_quietly_ends_a_wait_in_another_thread(deployment, threads, caplog):
    buffer = deployment.open()
    waiting = threads.submit(take, buffer, timeout_s=NEVER_S)
    time.sleep(0.05)
    buffer.close()
    assert (waiting.result(), take(buffer), caplog.messages) == (Delivery(), Delivery(), [])


def test_what_a_dead_worker_took_goes_to_another_first(deployment):
    buffer = deployment.open(redeliver_after="5ms")
    put(buffer, 1, 2, 3)
    with deployment.client() as dying:
        assert labels(take(dying, 100)) == [1, 2]
    time.sleep(0.01)
    again = take(buffer, 100)
    assert labels(again) == [1, 2]
    buffer.acknowledge(again)
    time.sleep(0.01)
    assert labels(take(buffer)) == [3]
    assert (outcomes(buffer.backlog()), buffer.backlog().redelivered) == ({"acknowledged": 20}, 20)


def test_what_is_renewed_stays_with_its_worker_and_the_rest_does_not(deployment):
    """Unless a slow machine outlasts the renewal too."""
    buffer = deployment.open(redeliver_after="300ms", max_deliveries=2)
    put(buffer, 1, 2)
    kept = Delivery(receipts=take(buffer).receipts[:1])
    time.sleep(0.35)
    began_s = time.monotonic()
    buffer.renew(kept)
    again = take(buffer)
    assert labels(again) == [2] or time.monotonic() - began_s > 0.29
    buffer.acknowledge(again)
    buffer.renew(again)
    if labels(again) == [2]:  # The renewal did not count as its second delivery.
        assert labels(until(lambda: (late := take(buffer)).bundles and late)) == [1]


def test_a_bundle_that_kills_every_worker_is_given_up(deployment):
    buffer, seen = deployment.open(redeliver_after="1ms", max_deliveries=2), []
    put(buffer, 1)
    for _ in range(4):
        seen += labels(take(buffer))
        time.sleep(0.005)
    assert (seen, outcomes(buffer.backlog())) == ([1, 1], {"abandoned": 10})


def test_generators_and_workers_ride_out_a_restart(deployment, threads, stop, caplog):
    buffer = deployment.open()
    put(buffer, 1, 2)
    before = take(buffer, 50)
    deployment.kill()
    with pytest.raises(BufferUnreachableError, match=r"no buffer answers at .*127\.0\.0\.1"):
        buffer.backlog()
    assert take(buffer) == Delivery()
    buffer.acknowledge(before)
    assert not buffer.put(bundle(3), AT_ONCE)
    assert not buffer.is_up()
    assert sum("waiting for it" in message for message in caplog.messages) == 1
    waiting = threads.submit(buffer.put, bundle(3), stop)

    deployment.start()
    waiting.result()
    put(buffer, 4)
    assert buffer.is_up()
    assert labels(take(buffer))[-1] == 4
    buffer.acknowledge(before)
    assert outcomes(buffer.backlog()) == {}


@pytest.mark.parametrize("other", [{"run_id": "earlier"}, {"number": 2}])
def test_a_process_of_another_run_or_job_changes_nothing(deployment, other):
    buffer, stranger = deployment.open(), deployment.client(**other)
    put(buffer, 1)
    with suppress(RunError):
        put(stranger, 2)
    with suppress(RunError):
        take(stranger, version=10_000)
    assert (buffer.backlog().received, labels(take(buffer))) == (10, [1])


def test_many_generators_and_workers_lose_and_repeat_nothing(deployment, threads, stop):
    buffer, learnt = deployment.open(ahead=2, redeliver_after="10min"), []

    def generate(first):
        return all(buffer.put(bundle(label), stop) for label in range(first, first + 40))

    def learn():
        while not stop.is_set():
            delivery = take(buffer, 100, timeout_s=0.05)
            buffer.acknowledge(delivery)
            learnt.extend(labels(delivery))

    for _ in range(3):
        threads.submit(learn)
    assert all(threads.map(generate, range(0, 160, 40)))
    until(lambda: len(learnt) >= 160)
    assert sorted(learnt) == list(range(160))
    assert outcomes(buffer.backlog()) == {"acknowledged": 1600}


def test_any_sequence_of_calls_has_the_outcome_that_the_line_gives(deployment):
    """Holds line.lua to line.py."""
    buffer = deployment.open(
        capacity=60, max_megabytes=0.004, ahead=2, max_lag=3, max_age="10min",
        redeliver_after="10min",
    )  # fmt: skip
    line, rng, held = Line(Limits.of(deployment.job)), random.Random(0), []
    for label in range(400):
        version = label // 4 + 10
        if (chance := rng.random()) < 0.6:
            sizes = {"size": rng.randrange(1000), "trajectories": rng.randint(1, 20)}
            made = bundle(label, version=version - rng.randrange(5), **sizes)
            buffer.put(made, AT_ONCE)
            line.store(made, made.encode(), 0)
        elif chance < 0.8 or not held:
            steps = rng.randint(1, 150)
            parcels = line.take(Demand(steps, 0, version, 7), 0)
            held.append((take(buffer, steps, version=version), parcels))
        else:
            delivery, parcels = held.pop(rng.randrange(len(held)))
            buffer.acknowledge(delivery)
            line.acknowledge([parcel.receipt for parcel in parcels])
        assert replace(buffer.backlog(), oldest_age_ms=0, recent_age_ms=0) == line.backlog(0)
    assert outcomes(line.backlog(0)).keys() == {"acknowledged", "lagged", "overflowed"}
