import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from olaf_core.experiment.queue import MAX_WINDOW
from olaf_core.wire import Kind
from tests.bench import SERVER_EPOCH, SWITCH_EPOCH
from tests.p4src.scenes import SECOND, drain, reinstall, seqs, values_of


def fill(bench, count, job=1, lanes=640):
    for index in range(count):
        bench.worker(1, job).push([index] * lanes)


def test_a_departure_is_a_valid_datagram_from_the_switch_to_the_server(blocked):
    bench = blocked()
    bench.worker().push()
    (departure,) = (d for d in bench.server().ack(1) if d.message.kind == Kind.SEGMENT)
    assert departure.is_for(bench.server())
    assert len(departure.frame) == 1373 == bench.plan.jobs[0].sharding.frame_bytes
    rebuilt = Ether(departure.frame)
    del rebuilt[IP].len, rebuilt[IP].chksum, rebuilt[UDP].len
    assert (bytes(rebuilt), rebuilt[UDP].chksum) == (departure.frame, 0)


def test_arrivals_leave_at_once_until_the_window_is_full(live):
    bench = live(queue={"window": 3, "mode": "fifo"})
    assert [seqs(bench.worker().push()) for _ in range(5)] == [[1], [2], [3], [], []]


@pytest.mark.parametrize("words", [1, 2, 3, 4, 5])
def test_the_smallest_credit_grows_into_a_segment_of_any_size(blocked, words):
    bench = blocked()
    bench.worker().push(range(128 * words))
    (segment,) = bench.server().credit(1).segments
    assert values_of(segment) == list(range(128 * words))


def test_without_a_loop_only_a_padded_ack_carries_a_full_segment(blocked):
    bench = blocked(topology={"loop": False})
    bench.worker().push(range(640))
    assert not bench.server().ack(1).segments
    assert not bench.server().ack(1, words=3).segments
    departures = bench.server().heartbeat(words=4)
    assert values_of(departures.segments[0]) == list(range(640))
    assert [len(bytes(message)) for message in departures.to(bench.worker())] == [32]


def test_without_a_loop_an_arrival_carries_the_first_in_line(blocked):
    bench = blocked(topology={"loop": False})
    bench.worker().push([1] * 640, shard=0)
    bench.server().ack(1)
    assert not bench.worker().push([2] * 256, shard=1)
    assert [segment.shard for segment in bench.worker().push([3] * 384, shard=2).segments] == [0]


@pytest.mark.parametrize(("loop", "padding"), [(True, 0), (False, 4)])
def test_one_credit_refills_the_whole_window_with_segments_of_mixed_sizes(live, loop, padding):
    queue = {"window": MAX_WINDOW, "mode": "fifo", "capacity": 100}
    bench = live(queue=queue, topology={"loop": loop})
    fill(bench, MAX_WINDOW, lanes=128)
    sent = [[index] * 128 * (1 + index % 5) for index in range(MAX_WINDOW + 2)]
    for values in sent:
        bench.worker().push(values)
    burst = bench.server().ack(MAX_WINDOW, words=padding)
    assert [values_of(segment) for segment in burst.to(bench.server())] == sent[:MAX_WINDOW]
    assert seqs(burst) == list(range(MAX_WINDOW + 1, 2 * MAX_WINDOW + 1))
    assert bench.waiting == 2


def test_jobs_number_their_own_segments_and_share_one_window(live):
    bench = live(jobs=[{}, {}], queue={"window": 3, "mode": "fifo"})
    first, second = bench.server(1), bench.server(2)
    assert [seqs(bench.worker(1, job).push()) for job in (1, 2, 1, 2, 1)] == [[1], [1], [2], [], []]
    departures = first.ack(2)
    assert [(s.job, s.seq) for s in departures.to(second)] == [(2, 2)]
    assert [(s.job, s.seq) for s in departures.to(first)] == [(1, 3)]


def test_what_waits_for_a_silent_server_expires_and_holds_up_no_other_job(blocked):
    bench = blocked(jobs=[{}, {}], queue={"mode": "fifo"})
    fill(bench, 3, job=2)
    fill(bench, 1, job=1)
    bench.now_us += 4 * SECOND
    assert [segment.job for segment in bench.server(1).ack(1).segments] == [1]
    assert bench.counters(2) == {"received": 3, "appended": 3, "expired": 3}
    assert bench.waiting == 0


def test_what_waits_for_an_earlier_life_of_the_server_expires_at_once(blocked):
    bench = blocked(queue={"mode": "fifo"})
    fill(bench, 3)
    server, worker = bench.server(), bench.worker()
    server.header["server_epoch"] = worker.header["server_epoch"] = SERVER_EPOCH + 1
    server.heartbeat()
    worker.push()
    bench.now_us += SECOND
    (segment,) = server.heartbeat().segments
    assert segment.server_epoch == SERVER_EPOCH + 1
    assert bench.news() == {
        "received": 4,
        "appended": 4,
        "timeouts": 1,
        "expired": 3,
        "departed": 1,
    }


def test_a_restarted_switch_takes_no_credit_that_was_meant_for_its_last_life(blocked):
    bench = blocked()
    bench.restart()
    bench.epoch += 1
    bench.install()
    bench.server().heartbeat(epoch=SWITCH_EPOCH, seq=1)
    (segment,) = bench.worker().push().segments
    assert (segment.epoch, segment.seq) == (SWITCH_EPOCH + 1, 1)
    bench.worker().push()
    assert not bench.server().ack(1, epoch=SWITCH_EPOCH).segments
    assert seqs(bench.server().ack(1)) == [2]


def test_a_window_that_the_controller_widens_is_used_by_the_next_carrier(blocked):
    bench = blocked(queue={"mode": "fifo"})
    fill(bench, 4)
    reinstall(bench, queue={"mode": "fifo", "window": 4})
    assert seqs(bench.server().heartbeat()) == [2, 3, 4]
    assert len(drain(bench, 4)) == 1
