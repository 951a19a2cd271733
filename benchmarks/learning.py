"""Trains to the target on several seeds, and prints a table of what each run took.

python benchmarks/learning.py [--seeds 0 1 2] -- ARGUMENTS OF olaf train
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from olaf import Summary

OLAF = [sys.executable, "-P", "-m", "olaf"]
HEADER = (
    "| seed | job | reached | eval | held-out | wall s | env steps | AoM ms | merged | replaced "
    "| unmergeable | least P | by UDP | hashes | MiB |"
)


def resident_mib(parent: int) -> float:
    """Of a process and its children. Shared pages count once for each, so it is an upper bound."""
    listing = ["ps", "-o", "rss=", "--pid", str(parent), "--ppid", str(parent)]
    return sum(map(int, subprocess.run(listing, capture_output=True).stdout.split())) / 1024


def train(arguments: list[str], out: Path) -> tuple[float, float]:
    """The wall time from the command to its exit, and the peak memory."""
    started_s, peak_mib = time.monotonic(), 0.0
    command = [*OLAF, "train", *arguments, "--out", str(out / "run")]
    with (out / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as run:
        while run.poll() is None:
            peak_mib = max(peak_mib, resident_mib(run.pid))
            with suppress(subprocess.TimeoutExpired):
                run.wait(1)
    if not (out / "run/summary.json").exists():
        sys.exit((out / "log").read_text())
    return time.monotonic() - started_s, peak_mib


def held_out_reward(summary: Summary, job: str) -> float:
    command = [*OLAF, "eval", str(summary.folder), "--job", job, "--json"]
    return float(json.loads(subprocess.check_output(command))["mean_reward"])


def figures(summary: Summary, label: str, wall_s: float) -> list[str]:
    job = summary.jobs[label]
    counts, workers = job.switch, job.server.workers
    unmergeable = counts["replaced_mismatch"] + counts["dropped_overflow"]
    matched = sum(worker.hashes_matched for worker in workers)
    return [
        label,
        "yes" if job.reached_target else "no",
        f"{job.eval_reward:.0f}",
        f"{held_out_reward(summary, label):.0f}",
        f"{wall_s:.0f}",
        f"{job.env_steps:,}",
        f"{job.aom_ms:.0f}",
        *(
            f"{n / counts['received']:.1%}"
            for n in (counts["merged"], counts["replaced"], unmergeable)
        ),
        f"{min(worker.least_probability for worker in workers):.2f}",
        f"{job.udp_share:.1%}",
        f"{matched}/{matched + sum(worker.hashes_mismatched for worker in workers)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("arguments", nargs="+")
    options = parser.parse_args()
    print(HEADER, "|---" * (HEADER.count("|") - 1) + "|", sep="\n")
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as scratch:
            wall_s, peak_mib = train([*options.arguments, f"--seed={seed}"], Path(scratch))
            summary = Summary.model_validate_json(Path(scratch, "run/summary.json").read_bytes())
            for label in summary.jobs:
                row = [str(seed), *figures(summary, label, wall_s), f"{peak_mib:.0f}"]
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
