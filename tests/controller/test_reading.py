import asyncio
from contextlib import closing

import pytest

from olaf_controller.connection import Connection
from olaf_controller.counters import CounterReader, total_of
from olaf_controller.errors import NoProgramError, SwitchUnreachableError
from olaf_controller.peek import read_queue
from olaf_core.program import CPU_PORT
from olaf_core.wire import Flag


@pytest.fixture
def with_cpu_port(monkeypatch):
    monkeypatch.setattr("tests.bench.bmv2.Bmv2.options", ("--cpu-port", str(CPU_PORT)))


def queue_of(target, limit=1000):
    async def read():
        async with Connection(target.address, target.program) as switch:
            return await read_queue(switch, limit)

    return asyncio.run(read())


def test_counters_are_kept_by_job_and_add_up(target, make_bench):
    bench = make_bench(jobs=[{}, {}], queue={"window": 1})
    bench.server(1).heartbeat()
    for worker in (1, 1, 1, 2):
        bench.worker(worker).push()
    bench.worker(job=2).push()
    with closing(CounterReader(target.address, target.program)) as reader:
        by_job = reader.by_job()
    total = total_of(by_job)
    sums = ("received", "appended", "merged", "replaced", "dropped", "waiting")
    assert +by_job[2] == {"received": 1, "dropped_silent": 1}
    assert [total[name] for name in sums] == [5, 2, 1, 1, 1, 1]


def test_a_blank_switch_has_neither_counters_nor_a_queue_and_stays_blank(target):
    with pytest.raises(NoProgramError):
        queue_of(target)
    with (
        closing(CounterReader(target.address, target.program)) as reader,
        pytest.raises(SwitchUnreachableError),
    ):
        reader.by_job()


def test_the_queue_lists_what_waits_in_the_order_of_leaving(with_cpu_port, target, make_bench):
    bench = make_bench(queue={"window": 1})
    assert queue_of(target).segments == []
    bench.server().heartbeat()
    bench.worker(1).push()
    bench.worker(3).push(shard=2, flags=Flag.UNRATED)
    bench.worker(1).push(shard=1, reward=-10, version=8)
    bench.worker(2).push(shard=1, reward=-11, version=9)
    queue = queue_of(target)
    first, second = queue.segments
    assert (queue.waiting, queue.in_flight, queue.window) == (2, 1, 1)
    assert (first.cluster, first.shard, first.worker, first.mean_reward) == (2, 2, 3, None)
    assert (second.contributors, second.mean_reward, second.version) == (2, -10.5, 8)


def test_a_long_queue_is_read_whole_or_up_to_a_limit(with_cpu_port, target, make_bench):
    bench = make_bench(queue={"window": 1, "mode": "fifo", "capacity": 100})
    bench.server().heartbeat()
    for version in range(81):
        bench.worker().push(version=version)
    assert [segment.version for segment in queue_of(target).segments] == list(range(1, 81))
    assert [len(queue_of(target, limit).segments) for limit in (0, 40)] == [0, 40]
