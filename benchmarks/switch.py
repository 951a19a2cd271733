"""Full segments per second on one core: the embedded switch beside BMv2, and their limits.

Example: sudo .venv/bin/python benchmarks/switch.py
"""

import argparse
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from switch_speed.contenders import BMV2, bmv2, serve_embedded, serve_relay, spawned
from switch_speed.direct import bare_add, direct_calls
from switch_speed.interfaces import enter_namespace, through_interfaces
from switch_speed.load import MERGING, PASSING, SEGMENTS_PER_ACK, Workload
from switch_speed.timing import Rate

from olaf_core.program import Program

SLOTS = (16, 256, 4096)
SWEEPS = 4


def compare(program: Program, workload: Workload, seconds: float) -> None:
    print(f"\n| {workload.name} | per CPU second | times BMv2 | per second | times BMv2 |")
    print("|---|--:|--:|--:|--:|")
    reference = through_interfaces(bmv2(), program, workload, 2 * seconds)

    def report(name: str, rate: Rate) -> None:
        by_cpu = f"{rate.by_cpu:,.0f} | {rate.by_cpu / reference.by_cpu:,.0f}"
        by_wall = f"{rate.by_wall:,.0f} | {rate.by_wall / reference.by_wall:,.0f}"
        print(f"| {name} | {by_cpu} | {by_wall} |", flush=True)

    embedded = spawned(serve_embedded)
    relay = spawned(serve_relay, SEGMENTS_PER_ACK // workload.departures_per_ack)
    report("BMv2, veth", reference)
    report("embedded, veth", through_interfaces(embedded, program, workload, seconds))
    report("limit: a bare relay, veth", through_interfaces(relay, None, workload, seconds))
    report("embedded, direct calls", direct_calls(program, workload, seconds))
    if workload is MERGING:
        report("limit: a bare add", bare_add(workload, seconds))


def sweep_slots(program: Program, seconds: float) -> None:
    """The best of several sweeps, so that a busy moment does not pass for a trend."""
    sweeps = [[costs_ns(program, slots, seconds / 4) for slots in SLOTS] for _ in range(SWEEPS)]
    print("\n| slots | BMv2, veth | embedded, direct calls | a bare add |")
    print("|--:|--:|--:|--:|")
    for slots, costs in zip(SLOTS, np.min(sweeps, axis=0), strict=True):
        print(f"| {slots:,} |", *(f"{cost:,.0f} ns |" for cost in costs))


def costs_ns(program: Program, slots: int, seconds: float) -> list[float]:
    workload = replace(MERGING, slots=slots)
    rates = (
        through_interfaces(bmv2(), program, workload, seconds),
        direct_calls(program, workload, seconds / 2),
        bare_add(workload, seconds / 4),
    )
    return [1e9 / rate.by_cpu for rate in rates]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--program", type=Path, help="a compiled program in place of OLAF's")
    parser.add_argument("--seconds", type=float, default=2.0, help="for each figure (default 2)")
    arguments = parser.parse_args()
    if missing := [tool for tool in (BMV2, "ip", "ethtool") if not shutil.which(tool)]:
        parser.error(f"needs {' and '.join(missing)} on PATH")
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("needs two cores, one for the switch and one for the load")
    if not enter_namespace():
        parser.error("needs root, to make a network namespace")
    program = Program.at(arguments.program)
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for workload in (MERGING, PASSING):
        compare(program, workload, arguments.seconds)
    sweep_slots(program, arguments.seconds)


if __name__ == "__main__":
    main()
