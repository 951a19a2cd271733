from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from olaf_core.program import CPU_PORT
from olaf_core.wire import Kind, Olaf, Segment


def test_a_peek_shows_the_segment_at_each_position_and_changes_nothing(blocked):
    bench = blocked()
    bench.worker(3).push(shard=2, version=8)
    bench.worker(1).push([4] * 128, shard=3, contributors=6)
    bench.news()
    first, second, beyond = (bench.peek(position) for position in range(3))
    assert (first.cluster, first.worker, first.words, first.shard, first.version) == (2, 3, 5, 2, 8)
    assert (second.cluster, second.words, second.contributors, second.lanes) == (1, 1, 6, [])
    assert Segment not in beyond
    assert (beyond.window, beyond.in_flight, bench.news()) == (1, 1, {})


def test_the_answer_is_a_valid_datagram(blocked):
    bench = blocked()
    bench.worker().push()
    question = bench.worker().frame(Olaf(kind=Kind.PEEK, words=0))
    (answer,) = bench.inject(CPU_PORT, question)
    rebuilt = Ether(answer.frame)
    del rebuilt[IP].len, rebuilt[IP].chksum, rebuilt[UDP].len
    assert bytes(rebuilt) == answer.frame


def test_the_cpu_port_takes_nothing_but_peeks(live):
    bench = live()
    assert not bench.inject(CPU_PORT, bench.worker().frame(bench.worker().segment()))
    assert bench.counters_by_job() == {}
