import pytest
from scapy.layers.inet import IP, UDP

from olaf_controller.entries import planned_members
from olaf_core.wire import Ack, Kind, Olaf, Segment
from olaf_core.wire.lanes import MAX_BIAS, MAX_CONTRIBUTORS

UNADMITTED = {"received": 1, "dropped_unadmitted": 1}
MALFORMED = {"received": 1, "dropped_malformed": 1}


def test_a_stranger_is_not_admitted(live):
    bench = live()
    assert not bench.stranger().push()
    assert bench.news() == UNADMITTED


def test_a_worker_is_known_by_its_port_its_ip_and_its_udp_port(live):
    bench = live()
    worker, other = bench.worker(1), bench.worker(2)
    wrong_ip, wrong_udp_port = worker.frame(worker.segment()), worker.frame(worker.segment())
    wrong_ip[IP].src = other.address.ip
    wrong_udp_port[UDP].sport = other.address.udp_port
    assert not bench.inject(other.port, worker.frame(worker.segment()))
    assert not bench.inject(worker.port, wrong_ip)
    assert not bench.inject(worker.port, wrong_udp_port)
    assert bench.news() == {"received": 3, "dropped_unadmitted": 3}


def test_a_worker_cannot_claim_another_number_cluster_or_job(live):
    bench = live(jobs=[{}, {}])
    for claim in ({"worker": 2}, {"worker": 0}, {"cluster": 2}, {"job": 2}):
        assert not bench.worker(1).push(**claim)
        assert bench.news(claim.get("job", 1)) == UNADMITTED


def test_a_job_that_does_not_exist_counts_as_job_zero(live):
    bench = live()
    for job in (0, 2, 17, 255):
        assert not bench.worker().push(job=job)
    assert bench.counters_by_job() == {0: {"received": 4, "dropped_unadmitted": 4}}


def test_a_child_switch_sends_for_any_worker_but_only_for_admitted_clusters(live):
    bench = live(topology={"switches": [{"name": "s2"}]})
    assert bench.child("s2").push(worker=77, cluster=2).segments
    bench.news()
    assert not bench.child("s2").push(cluster=3)
    assert bench.news() == UNADMITTED


def test_the_server_cannot_put_segments_in_the_queue(live):
    bench = live()
    assert not bench.server().send(bench.worker().segment())
    assert bench.news() == UNADMITTED


def test_a_worker_that_the_controller_removes_is_no_longer_admitted(live):
    bench = live()
    bench.install(members=planned_members(bench.plan)[1:])
    assert not bench.worker(1).push()
    assert bench.news() == UNADMITTED
    assert bench.worker(2).push().segments


@pytest.mark.parametrize(
    ("allowed", "beyond"),
    [
        ({"shard": 3}, {"shard": 4}),
        ({"contributors": 1}, {"contributors": 0}),
        ({"contributors": MAX_CONTRIBUTORS}, {"contributors": MAX_CONTRIBUTORS + 1}),
        ({"bias": MAX_BIAS}, {"bias": MAX_BIAS + 1}),
        (
            {"contributors": 3, "reward_sum": 3 << 31},
            {"contributors": 3, "reward_sum": 3 << 31 | 1},
        ),
        ({"reward_sum": -(2**31)}, {"reward_sum": -(2**31) - 1}),
        ({"lanes": [0] * 128}, {"lanes": []}),
        ({"lanes": [0] * 640}, {"lanes": [0] * 768, "check": 0}),
        ({"epoch": 1}, {"epoch": 0}),
    ],
    ids=lambda fields: next(reversed(fields)),
)
def test_a_field_may_reach_its_limit_but_not_pass_it(live, allowed, beyond):
    bench = live()
    assert not bench.worker().push(**beyond)
    assert bench.news() == MALFORMED
    assert bench.worker().push(**allowed).segments


def test_a_segment_must_be_as_long_as_its_words_say(live):
    bench = live()
    for words, lanes in ((5, 512), (4, 640), (1, 127), (1, 129), (0, 128), (255, 640)):
        assert not bench.worker().push(words=words, lanes=[0] * lanes)
        assert bench.news() == MALFORMED


def test_wrong_lengths_and_checksums_are_malformed(live):
    bench = live()
    worker = bench.worker()
    for layer, field, value in ((IP, "len", 1358), (UDP, "len", 1340), (IP, "chksum", 1)):
        frame = worker.frame(worker.segment())
        setattr(frame[layer], field, value)
        assert not bench.inject(worker.port, frame)
        assert bench.news() == MALFORMED


def test_frames_that_are_cut_short_or_run_on_are_malformed(live):
    bench = live()
    worker = bench.worker()
    frame = bytes(worker.frame(worker.segment()))
    for wrong in (frame[:61], frame[:92], frame[:93], frame[:-1], frame + b"\0", frame * 6):
        assert not bench.inject(worker.port, wrong)
        assert bench.news() == MALFORMED
    assert bench.inject(worker.port, frame).segments


def test_datagrams_that_are_not_olafs_are_refused(live):
    bench = live()
    for payload in (b"", b"\1", b"hello" * 20, bytes(Olaf(format=2) / Segment(lanes=[0] * 128))):
        assert not bench.worker().send(payload)
    assert bench.counters_by_job() == {0: {"refused": 4}}


def test_workers_cannot_send_what_only_goes_down_or_stays_inside(live):
    bench = live()
    worker = bench.worker()
    kinds = [kind for kind in Kind if kind >= Kind.ACK] + [0, 99]
    for kind in kinds:
        assert not worker.send(Olaf(kind=kind, words=0, **worker.header) / bytes(Ack()))
    assert bench.news() == {"refused": len(kinds)}


@pytest.mark.parametrize("kind", [Kind.ACK, Kind.HEARTBEAT, Kind.CREDIT], ids=lambda k: k.name)
def test_a_credit_counts_only_from_the_port_ip_and_udp_port_of_the_next_hop(live, kind):
    bench = live(queue={"window": 1, "mode": "fifo"})
    worker, server = bench.worker(), bench.server()
    assert [len(worker.push().segments) for _ in range(2)] == [1, 0]
    bench.news()
    fields = {"kind": kind, "words": 0, "cluster": 1, "epoch": bench.epoch, "seq": 1}
    credit = Olaf(**server.header | fields) / (b"" if kind == Kind.CREDIT else Ack())
    wrong_port = worker.frame(credit)
    wrong_port[IP].src, wrong_port[UDP].sport = server.address.socket
    wrong_ip, wrong_udp_port = server.frame(credit), server.frame(credit)
    wrong_ip[IP].src = worker.address.ip
    wrong_udp_port[UDP].sport = server.address.udp_port + 1
    assert not worker.send(credit)
    assert not bench.inject(worker.port, wrong_port)
    assert not bench.inject(server.port, wrong_ip)
    assert not bench.inject(server.port, wrong_udp_port)
    assert bench.news() == {"refused": 4}
    assert server.send(credit).segments


def test_a_malformed_heartbeat_or_one_from_elsewhere_wakes_no_job(make_bench):
    bench = make_bench()
    heartbeat = Olaf(kind=Kind.HEARTBEAT, words=0, **bench.server().header) / Ack()
    assert not bench.beyond_uplink().send(heartbeat)
    assert not bench.server().send(bytes(heartbeat) + b"\0")
    assert not bench.server().send(bytes(heartbeat)[:-1])
    assert not bench.server().heartbeat(server_epoch=0)
    assert not bench.worker().push()
    assert bench.news() == {"refused": 4, "received": 1, "dropped_silent": 1}
