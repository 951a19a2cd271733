"""How long `olaf verify` takes, in CPU seconds: python benchmarks/verifier.py [LIMIT_SECONDS]

The first table times the whole command, start-up included, on examples/fair.toml (proved) and
examples/unfair.toml (refuted), scaled up. The second times the bounded search alone, where it
has to rule out every schedule. A process is ended when it has used the limit, 20 by default.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import tomli_w

from olaf_core.experiment.files import overlay, read_table

EXAMPLES = Path(__file__).parents[1] / "examples"
SIZES = [(2, 4), (8, 4), (8, 15), (32, 15), (128, 15), (255, 100)]
CLUSTERS = [2, 3, 4, 8]
HORIZONS_MS = [8, 12, 16, 20, 24]
RUNS = 3
QUICK_S = 3

# Its arguments are the clusters and the horizon.
SEARCH = """
import sys, time
from olaf.verify.bounded import Unrolling
from olaf.verify.bounds import proved_bounds
from olaf.verify.prover import Prover
from olaf.verify.reading import plan_of, scenario_of
from olaf.verify.scenario import PROPERTIES, Claim
from olaf_core.experiment import Experiment

clusters, horizon_ms = map(int, sys.argv[1:])
traffic = {"shards": 1, "compute": "5ms", "jitter": 0.2}
job = {"clusters": clusters, "workers": 1, "traffic": traffic, "send": {"max_skips": 0}}
link = {"bottleneck": "109.84mbit", "down": {"bottleneck": "unlimited"}}
experiment = Experiment(jobs=[job], topology=link, queue={"window": 1})
scenario, prover = scenario_of(plan_of(experiment)), Prover(1e6)
claim = Claim(0, PROPERTIES[0], proved_bounds(scenario, prover)[0, PROPERTIES[0]])
started = time.process_time()
if Unrolling(scenario, 1000 * horizon_ms, prover).violation([claim]) is not None:
    sys.exit("the search broke a bound that was proved")
print(f"{time.process_time() - started:.1f}")
"""


def scaled(example: str, clusters: int, shards: int) -> dict[str, Any]:
    """The load stays as it is, so times and limits grow with the segments."""
    table, factor = read_table(EXAMPLES / f"{example}.toml"), clusters * shards / 16
    traffic = {"shards": shards, "compute": f"{16 * factor}ms"}
    job = overlay(table["jobs"][0], {"clusters": clusters, "traffic": traffic})
    limit = f"{90 * factor + 10}ms"
    verify = {"peak": limit, "spread": limit, "starvation": limit, "timeout": "10min"}
    changes = {"jobs": [job], "queue": {"capacity": clusters * shards}, "verify": verify}
    return overlay(table, changes)


def run_python(words: list[str], limit_s: int) -> subprocess.CompletedProcess[str]:
    """At the limit it dies of a signal, and its return code is negative."""

    def limited() -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (limit_s, limit_s + 1))

    command = [sys.executable, *words]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, preexec_fn=limited)


def command_cell(table: dict[str, Any], limit_s: int) -> str:
    """A quick one is the least of a few runs, so the first may fill the caches."""
    times_s: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "experiment.toml").write_text(tomli_w.dumps(table))
        while len(times_s) < RUNS and min(times_s, default=0) < QUICK_S:
            before_s = children_s()
            status = run_python(["-m", "olaf", "verify", str(file)], limit_s).returncode
            times_s.append(children_s() - before_s)
    if status < 0:
        return f"over {limit_s}"
    verdict = {0: "proved", 1: "refuted", 3: "unknown"}[status]
    return f"{verdict} in {min(times_s):.1f}"


def children_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def search_cells(clusters: int, limit_s: int) -> list[str]:
    cells: list[str] = []
    for horizon_ms in HORIZONS_MS:
        done = run_python(["-c", SEARCH, str(clusters), str(horizon_ms)], limit_s)
        if done.returncode < 0:
            return [*cells, f"over {limit_s}", *[""] * len(HORIZONS_MS)][: len(HORIZONS_MS)]
        done.check_returncode()
        cells.append(done.stdout.strip())
    return cells


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main(limit_s: int) -> None:
    row("clusters", "shards", "olaf", "fifo")
    for size in SIZES:
        row(*size, *(command_cell(scaled(name, *size), limit_s) for name in ("fair", "unfair")))
    print()
    row("clusters", *(f"{horizon_ms} ms" for horizon_ms in HORIZONS_MS))
    for clusters in CLUSTERS:
        row(clusters, *search_cells(clusters, limit_s))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("limit_seconds", nargs="?", type=int, default=20)
    main(parser.parse_args().limit_seconds)
