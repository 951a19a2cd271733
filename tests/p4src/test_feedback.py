import pytest

from olaf_core.wire import Kind
from tests.p4src import frames
from tests.p4src.scenes import SECOND, TREE


def heard(bench, **above):
    """The feedback in a heartbeat: congested, active, queue use and capacity."""
    (beat,) = bench.server().heartbeat(**above).to(bench.worker())
    return beat.congested, beat.active, beat.queue_use, beat.capacity


def listeners(bench, departures, job=1):
    return [number for number in (1, 2, 3, 4) if departures.to(bench.worker(number, job))]


def test_an_ack_reaches_its_whole_cluster_and_a_heartbeat_its_whole_job(live):
    bench = live(jobs=[{}, {}])
    ack, heartbeat = bench.server(2).ack(cluster=2), bench.server(2).heartbeat()
    assert (listeners(bench, ack, job=2), len(ack)) == ([3, 4], 2)
    assert (listeners(bench, heartbeat, job=2), len(heartbeat)) == ([1, 2, 3, 4], 4)


def test_the_switch_consumes_the_credit_and_passes_the_rest_on(blocked):
    bench = blocked()
    bench.worker().push()
    departures = bench.server().ack(1, mean_reward=-5, version=77)
    (ack,) = departures.to(bench.worker(2))
    assert (ack.kind, ack.epoch, ack.seq, ack.mean_reward, ack.version) == (Kind.ACK, 0, 0, -5, 77)
    assert len(departures.segments) == 1


def test_feedback_follows_the_queues_length(blocked):
    bench = blocked(queue={"mode": "fifo", "capacity": 5, "congested_at": 0.6})
    states = []
    for _ in range(6):
        states.append(heard(bench))
        bench.worker().push()
    assert states == [(int(length >= 3), 1, 51 * length, 5) for length in range(6)]


def test_the_largest_capacity_fits_the_ack(live):
    assert heard(live(queue={"capacity": 32768})) == (0, 0, 0, 32768)


def test_a_cluster_hears_at_most_one_ack_in_each_interval(live):
    bench = live(queue={"ack_interval": "5ms"})
    passed = []
    for step_us in (0, 0, 4999, 1, 4999, 100_000):
        bench.now_us += step_us
        passed.append(bool(bench.server().ack(cluster=1)))
    assert passed == [True, False, False, True, False, True]
    assert bench.server().ack(cluster=2)
    assert bench.server().heartbeat()


def test_an_ack_that_is_not_passed_on_still_counts_as_a_credit(blocked):
    bench = blocked()
    bench.worker().push()
    bench.server().ack(0)
    assert [departure.message.kind for departure in bench.server().ack(1)] == [Kind.SEGMENT]


@pytest.mark.parametrize(("senders", "active"), [("clusters", 3), ("workers", 4)])
def test_each_active_sender_of_every_job_counts_once(live, senders, active):
    bench = live(jobs=[{}, {}], queue={"senders": senders})
    for worker, job in ((1, 1), (1, 1), (2, 1), (3, 1), (1, 2)):
        bench.worker(worker, job).push()
    bench.stranger().push(cluster=2, job=2)
    assert heard(bench)[1] == active


def test_a_sender_is_forgotten_after_one_to_two_seconds(live):
    bench = live()
    bench.worker(1).push()
    bench.worker(3).push()
    counts = []
    for _ in range(4):
        bench.now_us += SECOND // 2
        bench.worker(1).push()
        counts.append(heard(bench)[1])
    assert counts == [2, 2, 2, 1]
    bench.now_us += 2 * SECOND
    assert heard(bench)[1] == 0


def test_the_count_of_active_senders_saturates(live):
    bench = live(queue={"senders": "workers"}, topology=TREE)
    child = bench.child("left")
    for worker in range(1, 261):
        bench.inject(child.port, frames.framed(child, frames.segment(worker=worker, seq=worker)))
    assert bench.server().heartbeat().to(child)[0].active == 255


def test_a_congested_hop_is_tighter_than_one_that_is_not(blocked):
    bench = blocked(queue={"capacity": 2})
    assert heard(bench, congested=1, active=1, queue_use=9, capacity=90) == (1, 1, 9, 90)
    bench.worker().push()
    assert heard(bench, congested=0, active=50, queue_use=9, capacity=1) == (1, 1, 127, 2)


def test_otherwise_the_hop_with_fewer_slots_for_each_sender_is(blocked):
    bench = blocked()
    assert heard(bench, active=3, queue_use=9, capacity=23) == (0, 3, 9, 23)
    assert heard(bench, active=3, queue_use=9, capacity=25) == (0, 1, 0, 8)


def test_feedback_that_no_switch_wrote_is_overwritten(blocked):
    assert heard(blocked(), congested=1, active=200, queue_use=255, capacity=0) == (0, 1, 0, 8)


def test_acks_and_heartbeats_go_on_to_each_child_switch(live):
    bench = live(topology=TREE)
    for departures in (bench.server().ack(cluster=2), bench.server().heartbeat()):
        assert len(departures) == 2
        assert all(departures.to(bench.child(name)) for name in ("left", "right"))


def test_a_child_is_credited_for_every_new_segment_whatever_becomes_of_it(live):
    bench = live(jobs=[{}, {}], queue={"window": 1, "capacity": 1}, topology=TREE)
    child = bench.child("right")
    fates = [{}, {}, {"worker": 2}, {"shard": 1}, {"server_epoch": 1}]
    for seq, fields in enumerate(fates, 1):
        (credit,) = child.push(job=2, epoch=44, **fields).to(child)
        assert (credit.kind, credit.job, credit.epoch, credit.seq) == (Kind.CREDIT, 2, 44, seq)
        assert len(bytes(credit)) == 19
    assert set(bench.counters(2)) >= {"departed", "merged", "dropped_full", "dropped_epoch"}


def test_a_childs_credit_names_its_newest_segment_and_a_duplicate_earns_none(live):
    child = live(topology=TREE).child("left")
    credits = [[credit.seq for credit in child.push(seq=seq).to(child)] for seq in (5, 3, 5)]
    assert credits == [[5], [5], []]


def test_a_child_switch_drains_to_its_parent_by_its_credits(blocked):
    bench = blocked("right", topology=TREE)
    bench.worker(1).push()
    assert [segment.seq for segment in bench.server().credit(1).to(bench.server())] == [2]
