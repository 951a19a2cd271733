import numpy as np
import pytest

from olaf_core.wire import Flag
from olaf_core.wire.lanes import MAX_BIAS, MAX_CONTRIBUTORS, check_of
from tests.bench import SERVER_EPOCH
from tests.p4src.scenes import SECOND, drain, reinstall, values_of


def test_nothing_is_queued_before_the_server_is_heard(make_bench):
    bench = make_bench()
    assert not bench.worker().push()
    assert bench.news() == {"received": 1, "dropped_silent": 1}


def test_a_server_is_silent_after_three_seconds_until_it_is_heard_again(live):
    bench = live()
    bench.now_us += 3 * SECOND
    assert bench.worker().push().segments
    bench.now_us += SECOND // 10
    assert not bench.worker().push()
    assert bench.news()["dropped_silent"] == 1
    bench.server().heartbeat()
    assert bench.worker().push().segments


def test_a_segment_for_another_life_of_the_server_is_dropped(live):
    bench = live()
    for epoch in (0, SERVER_EPOCH - 1, SERVER_EPOCH + 1):
        assert not bench.worker().push(server_epoch=epoch)
    assert bench.news() == {"received": 3, "dropped_epoch": 3}


@pytest.mark.parametrize("words", [1, 2, 3, 4, 5])
def test_a_segment_leaves_as_it_came_but_for_the_hops_epoch_and_number(blocked, words):
    bench = blocked()
    fields = {"shard": 2, "contributors": 9, "flags": 3, "scale": -20, "version": 2**32 - 2}
    sent = bench.worker(4).segment(range(-50, 128 * words - 50), -7.5, generated_us=2**63, **fields)
    assert not bench.worker(4).send(sent)
    (left,) = drain(bench)
    sent.epoch, sent.seq = bench.epoch, 2
    assert bytes(left) == bytes(sent)


def test_segments_of_other_shards_clusters_and_jobs_wait_apart_in_order(blocked):
    bench = blocked(jobs=[{}, {}])
    places = [(1, 1, 1), (1, 1, 0), (1, 3, 0), (2, 1, 0)]
    for job, worker, shard in places:
        bench.worker(worker, job).push(shard=shard)
    assert [(s.job, s.worker, s.shard) for s in drain(bench)] == places


def test_a_segment_that_has_left_is_not_merged_with(blocked):
    bench = blocked()
    bench.worker(2).push([5] * 640)
    assert bench.news() == {"received": 1, "appended": 1}
    assert values_of(drain(bench)[0]) == [5] * 640


def test_a_merge_is_an_exact_sum_of_640_lanes_with_a_check_that_holds(blocked):
    bench = blocked()
    updates = np.random.default_rng(1).integers(-1600, 1601, (20, 640))
    for index, update in enumerate(updates):
        bench.worker(1 + index % 2).push(update.tolist(), shard=1, scale=-9)
    assert bench.news() == {"received": 20, "appended": 1, "merged": 19}
    (merged,) = drain(bench)
    assert values_of(merged) == updates.sum(axis=0).tolist()
    covered = {"shard": 1, "scale": -9, "bias": merged.bias, "contributors": 20}
    assert merged.check == check_of(np.array(merged.lanes), **covered)


def test_lanes_at_the_limit_carry_nothing_into_their_neighbours(blocked):
    bench = blocked()
    signs = [1, 1, -1, 1] * 160
    bench.worker(1).push([sign * 16384 for sign in signs])
    bench.worker(2).push([sign * 16383 for sign in signs])
    assert values_of(drain(bench)[0]) == [sign * MAX_BIAS for sign in signs]


@pytest.mark.parametrize("order", [1, -1])
def test_a_merge_keeps_the_newest_time_the_oldest_version_and_every_flag(blocked, order):
    bench = blocked()
    arrivals = [
        {"contributors": 2, "reward": -3, "generated_us": 2**40, "version": 1, "flags": 1},
        {"contributors": 3, "reward": 1, "generated_us": 7, "version": 2**32 - 1, "flags": 2},
    ]
    for worker, fields in enumerate(arrivals[::order], 1):
        bench.worker(worker).push(**fields)
    (merged,) = drain(bench)
    assert (merged.contributors, merged.reward_sum, merged.worker) == (5, -3 * 1024, 2)
    assert (merged.generated_us, merged.version) == (2**40, 2**32 - 1)
    assert merged.flags == Flag.UNRATED | Flag.CUMULATIVE


@pytest.mark.parametrize("other", [{"scale": 1}, {"values": [9] * 256}], ids=["scale", "size"])
def test_an_arrival_that_cannot_be_added_replaces_what_waits(blocked, other):
    bench = blocked()
    bench.worker(1).push()
    arrival = bench.worker(2).segment(**other)
    bench.worker(2).send(arrival)
    assert bench.news() == {"received": 2, "appended": 1, "replaced_mismatch": 1}
    assert bytes(drain(bench)[0].payload) == bytes(arrival.payload)


def test_what_waits_for_an_earlier_server_is_replaced_whatever_its_reward_or_time(blocked):
    bench = blocked()
    bench.worker(1).push(shard=0, reward=500)
    bench.worker(2).push(shard=1, generated_us=900)
    bench.server().heartbeat(server_epoch=SERVER_EPOCH + 1)
    for shard in (0, 1):
        bench.worker(2).push(shard=shard, server_epoch=SERVER_EPOCH + 1)
    assert bench.news() == {"received": 4, "appended": 2, "replaced_mismatch": 2}


@pytest.mark.parametrize(
    ("field", "most"), [("bias", MAX_BIAS), ("contributors", MAX_CONTRIBUTORS)]
)
def test_a_merge_that_would_overflow_drops_the_arrival(blocked, field, most):
    bench = blocked()
    bench.worker(1).push(**{field: most - 2})
    for amount in (3, most, 2):
        bench.worker(2).push(**{field: amount})
    assert bench.news() == {"received": 4, "appended": 1, "dropped_overflow": 2, "merged": 1}
    assert getattr(drain(bench)[0], field) == most


def test_a_full_queue_drops_new_shards_but_still_merges(blocked):
    bench = blocked(queue={"capacity": 2})
    for worker, shard in ((1, 0), (1, 1), (1, 2), (3, 0), (2, 1)):
        bench.worker(worker).push(shard=shard)
    assert bench.news() == {"received": 5, "appended": 2, "dropped_full": 2, "merged": 1}


def test_the_default_capacity_never_overflows(blocked):
    bench = blocked()
    for worker in (1, 2, 3, 4):
        for shard in range(4):
            bench.worker(worker).push(shard=shard)
    assert bench.news() == {"received": 16, "appended": 8, "merged": 8}


def test_a_cluster_at_its_quota_leaves_the_other_slots_to_others(blocked):
    bench = blocked(jobs=[{"clusters": [{"quota": 2}, {}]}])
    for worker, shard in ((1, 0), (1, 1), (1, 2), (3, 0), (2, 1)):
        bench.worker(worker).push(shard=shard)
    assert bench.news() == {"received": 5, "appended": 3, "dropped_quota": 1, "merged": 1}
    bench.server().ack(1)
    bench.worker(1).push(shard=2)
    assert bench.news()["appended"] == 1


def test_fifo_mode_only_appends_and_drops_at_the_tail(blocked):
    bench = blocked(queue={"mode": "fifo", "capacity": 3})
    for version, worker in enumerate((1, 1, 2, 2)):
        bench.worker(worker).push(version=version, reward=100 * version)
    assert bench.news() == {"received": 4, "appended": 3, "dropped_full": 1}
    assert [segment.version for segment in drain(bench)] == [0, 1, 2]


def test_the_mode_can_change_while_segments_wait(blocked):
    bench = blocked()
    bench.worker(1).push([1] * 640)
    reinstall(bench, queue={"window": 1, "mode": "fifo"})
    bench.worker(1).push([2] * 640)
    reinstall(bench, queue={"window": 1, "mode": "olaf"})
    bench.worker(2).push([4] * 640)
    (first,) = bench.server().ack(1).segments
    bench.worker(2).push([8] * 640)
    assert [values_of(segment)[0] for segment in (first, *drain(bench, 2))] == [1, 14]


def test_a_capacity_cut_below_the_queues_length_loses_nothing_that_waits(blocked):
    bench = blocked()
    for shard in range(3):
        bench.worker(1).push(shard=shard)
    reinstall(bench, queue={"window": 1, "capacity": 1})
    bench.worker(1).push(shard=3)
    assert bench.news()["dropped_full"] == 1
    assert [segment.shard for segment in drain(bench)] == [0, 1, 2]
