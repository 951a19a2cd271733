"""A bench for the P4 program: one switch on a virtual clock, and the hosts around it.

The fixtures `target` and `make_bench` in tests/conftest.py are the way in.
"""

from tests.bench.bench import SWITCH_EPOCH, Bench
from tests.bench.hosts import SERVER_EPOCH, WORKER_EPOCH
from tests.bench.plans import bench_plan

__all__ = ["SERVER_EPOCH", "SWITCH_EPOCH", "WORKER_EPOCH", "Bench", "bench_plan"]
