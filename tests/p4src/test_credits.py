from tests.bench import SERVER_EPOCH, SWITCH_EPOCH
from tests.p4src.scenes import SECOND, seqs

# A full segment takes a millisecond.
LINK = {"bottleneck": "10984kbit"}


def backlog(live, window, count=8, **settings):
    bench = live(queue={"window": window, "mode": "fifo", "capacity": 20}, **settings)
    for _ in range(count):
        bench.worker().push()
    bench.news()
    return bench


def test_a_later_credit_covers_lost_segments_and_lost_credits(live):
    bench = backlog(live, window=4)
    assert seqs(bench.server().ack(3)) == [5, 6, 7]
    assert bench.news() == {"credits": 1, "departed": 3}


def test_acks_heartbeats_and_credits_all_open_the_window(live):
    server = backlog(live, window=1).server()
    assert seqs(server.ack(1)) == [2]
    assert seqs(server.heartbeat(epoch=SWITCH_EPOCH, seq=2)) == [3]
    assert seqs(server.credit(3)) == [4]


def test_a_credit_counts_only_between_the_last_credit_and_the_last_departure(live):
    bench = backlog(live, window=2)
    assert seqs(bench.server().ack(2)) == [3, 4]
    for seq in (2, 1, 0, 5, 2**31 + 3, 2**32 - 1):
        assert not bench.server().ack(seq).segments
    assert bench.peek().in_flight == 2
    assert bench.news()["credits"] == 1


def test_a_credit_must_name_the_switchs_epoch(live):
    server = backlog(live, window=1).server()
    for epoch in (0, SWITCH_EPOCH - 1, SWITCH_EPOCH + 1):
        assert not server.ack(1, epoch=epoch).segments


def test_one_job_cannot_credit_anothers_segments(live):
    bench = backlog(live, window=1, jobs=[{}, {}])
    assert not bench.server(2).ack(1).segments
    assert not bench.server(2).ack(1, job=1)


def test_an_ack_from_an_earlier_life_of_the_server_does_nothing(live):
    bench = backlog(live, window=1)
    assert not bench.server().ack(1, server_epoch=SERVER_EPOCH - 1)
    assert bench.news() == {"outdated": 1}


def test_server_epochs_wrap(make_bench):
    bench = make_bench()
    for epoch in (2**32 - 1, 1, 2**32 - 1):
        bench.server().heartbeat(server_epoch=epoch)
    assert bench.news() == {"outdated": 1}
    assert bench.worker().push(server_epoch=1).segments


def test_a_heartbeat_writes_off_lost_segments_after_the_timeout(live):
    bench = backlog(live, window=3, topology=LINK)
    bench.now_us += 2000
    assert seqs(bench.server().ack(1)) == [4]
    bench.now_us += 2 * 2000 + 3 * 1000 + 10_000 - 1
    assert not bench.server().heartbeat().segments
    bench.now_us += 1
    assert seqs(bench.server().heartbeat()) == [5, 6, 7]
    assert bench.news()["timeouts"] == 1


def test_a_credit_for_what_was_written_off_does_not_open_the_window_twice(live):
    bench = backlog(live, window=2)
    bench.now_us += SECOND
    assert seqs(bench.server().heartbeat()) == [3, 4]
    assert not bench.server().ack(2).segments
    assert bench.peek().in_flight == 2


def test_nothing_times_out_when_nothing_is_in_flight(blocked):
    bench = blocked()
    bench.server().ack(1)
    bench.now_us += SECOND
    bench.server().heartbeat()
    assert bench.news() == {"credits": 1}


def test_a_live_server_frees_a_dead_ones_share_of_the_window(live):
    bench = live(jobs=[{}, {}, {}], queue={"window": 1})
    bench.worker(job=2).push()
    bench.worker(job=1).push()
    bench.now_us += SECOND
    departed = [s.job for _ in range(3) for s in bench.server(1).heartbeat().segments]
    assert (departed, bench.counters(2)["timeouts"]) == ([1], 1)


def test_the_clock_may_wrap(make_bench):
    bench = make_bench(queue={"window": 1})
    bench.now_us = 2**48 - 10
    bench.server().heartbeat()
    bench.worker().push()
    bench.now_us += 20
    bench.worker().push()
    assert not bench.server().heartbeat().segments
    bench.now_us += SECOND
    assert seqs(bench.server().heartbeat()) == [2]
