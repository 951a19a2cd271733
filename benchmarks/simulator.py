"""How fast `simulate` is with synthetic traffic, and how its time grows with workers.

    python benchmarks/simulator.py

The peer is a bare loop of Python over a list of slots: no packet, no P4 program, no credit.
"""

import argparse
import math
import os
import random
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from olaf.experiments.configuration import nested
from olaf.sim.run import simulate
from olaf.sim.textbook import textbook

SEGMENTS = 450_000
ROUNDS = 3
LOADS = (0.5, 2, 8)
TREE = [{"name": name, "bottleneck": "20mbit"} for name in ("a", "b")]
CASES: dict[str, dict[str, Any]] = {
    "1 worker": {},
    "9 x 3 workers, 8 slots": {"clusters": 9, "workers": 3, "queue.capacity": 8},
    "the same with `boost`": {
        "clusters": 9,
        "workers": 3,
        "queue.capacity": 8,
        "send.rule": "boost",
    },
    "10 x 10 workers, 15 shards, three switches": {
        "clusters": 10,
        "workers": 10,
        "traffic.shards": 15,
        "sim.updates": SEGMENTS // 15,
        "topology.switches": TREE,
    },
}


def simulated(settings: dict[str, Any]) -> int:
    experiment = textbook({"the benchmark": nested({"sim.updates": SEGMENTS, **settings})})
    return simulate(experiment).segments_sent


def bare_queue(load: float, clusters: int = 9, capacity: int = 8) -> int:
    """Merges by cluster and integrates each cluster's age, with a service time of 1."""
    rng, now, done_at = random.Random(0), 0.0, math.inf
    waiting: dict[int, float] = {}
    stamps, updated, areas = ([0.0] * clusters for _ in range(3))
    leaving, generated = 0, 0.0
    for _ in range(SEGMENTS):
        now += rng.expovariate(load)
        while done_at <= now:
            since = updated[leaving]
            areas[leaving] += ((since + done_at) / 2 - stamps[leaving]) * (done_at - since)
            stamps[leaving], updated[leaving] = generated, done_at
            done_at = done_at + 1 if waiting else math.inf
            if waiting:
                generated = waiting.pop(leaving := next(iter(waiting)))
        cluster = int(rng.random() * clusters)
        if done_at == math.inf:
            leaving, generated, done_at = cluster, now, now + 1
        elif cluster in waiting or len(waiting) < capacity:
            waiting[cluster] = now
    return SEGMENTS


def timed(run: Callable[[], int]) -> tuple[int, float, float]:
    """The segments sent, and the median seconds of CPU and of wall time. It is one thread."""
    cpu_s, wall_s = [], []
    for _ in range(ROUNDS):
        cpu_start_s, wall_start_s = time.process_time(), time.perf_counter()
        segments = run()
        cpu_s.append(time.process_time() - cpu_start_s)
        wall_s.append(time.perf_counter() - wall_start_s)
    return segments, statistics.median(cpu_s), statistics.median(wall_s)


def print_rates(name: str, runs: list[Callable[[], int]]) -> None:
    rates = (
        f"{segments / cpu_s / 1000:,.0f} ({segments / wall_s / 1000:,.0f})"
        for segments, cpu_s, wall_s in map(timed, runs)
    )
    print(f"| {name} | {' | '.join(rates)} |", flush=True)


def main() -> None:
    simulated({"sim.updates": 1})  # Compiles the program and the loop, if no cache has them.
    print("Thousands of segments per second of CPU (of wall time)")
    print(f"| traffic | {' | '.join(f'load {load}' for load in LOADS)} |")
    for name, case in CASES.items():
        print_rates(name, [partial(simulated, case | {"sim.load": load}) for load in LOADS])
    print_rates("a bare Python queue of 8 slots", [partial(bare_queue, load) for load in LOADS])
    print("\n| workers | CPU seconds (wall) | CPU ms for each |")
    for workers in (100, 300, 1000):
        size = {"clusters": 10, "workers": workers // 10, "sim.updates": 1500 * workers}
        _, cpu_s, wall_s = timed(partial(simulated, size))
        print(f"| {workers:,} | {cpu_s:.2f} ({wall_s:.2f}) | {1000 * cpu_s / workers:.1f} |")
    print(f"\nLoad average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    main()
