"""The same frames at the same times through BMv2 and the embedded switch."""

from collections import Counter
from contextlib import closing

import pytest

from tests.bench import Bench, bench_plan, bmv2
from tests.bench.embedded import Embedded
from tests.p4src.noise import Noise
from tests.p4src.traffic import SCENARIOS, Traffic

pytestmark = pytest.mark.skipif(not bmv2.is_installed(), reason=f"needs {bmv2.BINARY} on PATH")


def compare(scenario, seed, packets):
    """Returns the counters, summed over jobs."""
    with closing(Embedded()) as embedded, closing(bmv2.Bmv2()) as reference:
        ours, theirs = (
            Bench(t, bench_plan(t, **SCENARIOS[scenario])) for t in (embedded, reference)
        )
        ours.install()
        theirs.install()
        traffic = Traffic(ours, seed)
        noise = Noise(traffic)
        for step in range(1, packets + 1):
            port, frame = noise.next()
            theirs.now_us = ours.now_us
            departures = ours.inject(port, frame)
            assert departures == theirs.inject(port, frame), f"{step}: {port}, {frame.hex()}"
            traffic.hear(departures)
            if step % 1000 == 0 or step == packets:
                assert ours.counters_by_job() == theirs.counters_by_job(), f"after {step}"
        return sum(ours.counters_by_job().values(), Counter())


def test_both_switches_send_the_same_bytes_and_count_the_same():
    assert compare("two jobs and a child", seed=1, packets=1000)["merged"] > 0


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_they_agree_on_a_hundred_thousand_frames_that_move_every_counter():
    counts = Counter()
    for seed, scenario in enumerate(SCENARIOS, 2):
        counts += compare(scenario, seed, packets=100_000 // len(SCENARIOS))
    print(dict(counts))
    assert len(counts) == 26
    assert min(counts.values()) >= 100
