import os
import subprocess
import sys

from tests.bench import SWITCH_EPOCH


def test_a_segment_crosses_the_switch_to_its_server(make_bench):
    bench = make_bench()
    bench.server().heartbeat()
    (segment,) = bench.worker().push(range(640)).to(bench.server())
    assert (segment.epoch, segment.seq) == (SWITCH_EPOCH, 1)
    assert [lane - segment.bias for lane in segment.lanes] == list(range(640))
    assert bench.counters() == {"received": 1, "appended": 1, "departed": 1}


def test_the_switch_goes_by_the_benchs_clock(make_bench):
    bench = make_bench()
    bench.server().heartbeat()
    bench.now_us += 3600 * 10**6
    assert not bench.worker().push()


def test_a_restarted_switch_is_blank_at_the_same_address(make_bench):
    bench = make_bench()
    bench.worker().push()
    address = bench.target.address
    bench.restart()
    assert bench.install() > 0
    assert (bench.target.address, bench.counters()) == (address, {})


def test_asking_for_bmv2_without_it_says_what_is_missing():
    command = [sys.executable, "-m", "pytest", "--switch", "bmv2", "--collect-only", __file__]
    result = subprocess.run(command, env=os.environ | {"PATH": ""}, capture_output=True, text=True)
    assert result.returncode != 0
    assert "needs simple_switch_grpc on PATH" in result.stderr
