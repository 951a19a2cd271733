"""Rates from repeated rounds. The median is reported, since other work may disturb some."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

_ROUNDS = 5


@dataclass(frozen=True)
class Rate:
    """Full segments per second."""

    by_cpu: float
    by_wall: float


@dataclass(frozen=True)
class Cost:
    segments: int
    cpu_ns: int
    wall_ns: int


def measure(run_for: Callable[[float], Cost], seconds: float) -> Rate:
    costs = [run_for(seconds / _ROUNDS) for _ in range(_ROUNDS)]
    return Rate(
        statistics.median(1e9 * cost.segments / cost.cpu_ns for cost in costs),
        statistics.median(1e9 * cost.segments / cost.wall_ns for cost in costs),
    )


def time_calls(
    prepare: Callable[[], object], call: Callable[[], object], segments: int, seconds: float
) -> Cost:
    """Only `call` is timed, and takes `segments` each time."""
    calls = cpu_ns = wall_ns = 0
    while wall_ns < 1e9 * seconds:
        prepare()
        wall_start, cpu_start = time.perf_counter_ns(), time.thread_time_ns()
        call()
        cpu_ns += time.thread_time_ns() - cpu_start
        wall_ns += time.perf_counter_ns() - wall_start
        calls += 1
    return Cost(calls * segments, cpu_ns, wall_ns)
