"""Steps that many of the tests share.

The bench's default job has workers 1 and 2 in cluster 1, and 3 and 4 in cluster 2. Its model has
four shards, so the queue has eight slots.
"""

from tests.bench import bench_plan

SECOND = 1_000_000
TREE = {"switches": [{"name": "left"}, {"name": "right"}, {"name": "leaf", "parent": "left"}]}


def block(bench):
    """Puts segment 1 in flight."""
    assert [segment.seq for segment in bench.worker(1).push().segments] == [1]


def drain(bench, seq=1, job=1):
    """Credits `seq` and then each segment that follows, and returns those that did."""
    segments = []
    while departed := bench.server(job).ack(seq).segments:
        segments += departed
        seq = departed[-1].seq
    return segments


def reinstall(bench, **settings):
    bench.install(bench_plan(bench.target, **settings))


def values_of(segment):
    return [lane - segment.bias for lane in segment.lanes]


def seqs(departures):
    return [segment.seq for segment in departures.segments]
