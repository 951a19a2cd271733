from olaf_core.experiment.queue import MAX_SLOTS
from olaf_core.wire.lanes import WORD_BYTES
from tests.p4src import frames
from tests.p4src.scenes import SECOND, drain


def pointers(bench):
    peek = bench.peek()
    return peek.read_ptr, peek.append_out_addr, peek.write_ptr, peek.append_available_addr


def test_the_four_pointers_follow_appends_and_departures(blocked):
    bench = blocked()
    assert pointers(bench) == (1, 1, 0, 1)
    for shard in range(3):
        bench.worker().push(shard=shard)
    assert pointers(bench) == (1, 4, 1, 1)
    bench.server().ack(1)
    assert pointers(bench) == (2, 4, 1, 2)


def test_a_reused_slot_keeps_nothing_of_its_last_segment(blocked):
    bench = blocked(queue={"capacity": 1})
    bench.worker(1).push([9] * 640, shard=1, flags=3, contributors=5)
    bench.server().ack(1)
    bench.worker(3).push([1] * 128, shard=2)
    bench.worker(2).push(shard=1)
    assert bench.news()["dropped_full"] == 1
    (segment,) = drain(bench, 2)
    assert (segment.flags, segment.contributors, segment.lanes) == (0, 1, [2] * 128)


def test_every_slot_can_be_filled_emptied_by_one_carrier_and_used_again(blocked):
    bench = blocked(jobs=[{}, {}], queue={"mode": "fifo", "capacity": MAX_SLOTS})
    worker = bench.worker(job=2)
    segments = (
        frames.segment(bytes(WORD_BYTES), job=2, seq=seq, version=seq)
        for seq in range(MAX_SLOTS + 1)
    )
    arrivals = [(worker.port, bench.stamp(frames.framed(worker, each))) for each in segments]
    assert not bench.target.exchange_all(arrivals)
    positions = [0, 1, MAX_SLOTS // 2, MAX_SLOTS - 1]
    assert [bench.peek(position).version for position in positions] == positions
    bench.now_us += 4 * SECOND
    bench.server(1).heartbeat()
    bench.server(1).heartbeat()
    counts = bench.counters(2)
    assert (counts["dropped_full"], counts["expired"]) == (1, MAX_SLOTS)
    for version in range(3):
        bench.worker().push(version=version)
    assert [segment.version for segment in drain(bench, 2)] == [1, 2]
