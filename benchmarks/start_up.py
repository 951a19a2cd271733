"""How long `olaf train` takes to reach each step of its start, and to exit once it is done.

The target is one that any policy meets, so a run is little but its start and its end.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from statistics import median

from olaf.stored.run_folder import RunFolder
from olaf_core.plan import Plan
from olaf_core.server_api import ServerClient

OLAF = str(Path(sys.executable).with_name("olaf"))
_POLL_S = 0.01
_LOGGED = {
    "the switch listens": ("s1", "serving"),
    "the server listens": ("j1server", "serving"),
    "the switch has its program and tables": ("controller", "updates written"),
    "a worker has the first model": ("j1w*", "joined"),
}


def time_run(folder: RunFolder, flags: list[str]) -> dict[str, float]:
    command = [OLAF, "train", "CartPole-v1", "--target-reward=1", f"--out={folder.path}", *flags]
    started_s, cpu_s = time.time(), _children_cpu_s()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        applied_s = _first_update_s(folder, run)
    ended_s = time.time()
    moments_s = {
        "the plan is written": folder.plan.stat().st_mtime,
        **{step: _logged_s(folder, *line) for step, line in _LOGGED.items()},
        "the first update is applied": applied_s,
    }
    return {
        **{step: at_s - started_s for step, at_s in moments_s.items()},
        "from the target to the exit": ended_s - folder.metrics.stat().st_mtime,
        "the whole run": ended_s - started_s,
        "its CPU time": _children_cpu_s() - cpu_s,
    }


def time_help() -> dict[str, float]:
    started_s = time.time()
    subprocess.run([OLAF, "--help"], stdout=subprocess.DEVNULL, check=True)
    return {"`olaf --help`": time.time() - started_s}


def _first_update_s(folder: RunFolder, run: subprocess.Popen[bytes]) -> float:
    log = folder.log("j1server")
    while run.poll() is None and not (log.exists() and "serving" in log.read_text()):
        time.sleep(_POLL_S)
    with closing(ServerClient(Plan.load(folder.plan).sites.servers[0].grpc)) as server:
        while run.poll() is None:
            with suppress(ConnectionError):
                if server.status().counts.get("applied"):
                    return time.time()
            time.sleep(_POLL_S)
    sys.exit("the run ended before it applied an update")


def _logged_s(folder: RunFolder, role: str, words: str) -> float:
    logs = folder.log(role).parent.glob(folder.log(role).name)
    first = min(line for log in logs for line in log.read_text().splitlines() if words in line)
    return datetime.fromisoformat(" ".join(first.split()[:2])).timestamp()


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("flags", nargs="*", help="For `olaf train`, after a `--`.")
    options, runs = parser.parse_args(), []
    for _ in range(options.runs):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(time_run(RunFolder(Path(folder)), options.flags) | time_help())
    print("| | median, s | range |\n|---|---|---|")
    for step in runs[0]:
        times_s = [run[step] for run in runs]
        print(f"| {step} | {median(times_s):.2f} | {min(times_s):.2f} to {max(times_s):.2f} |")


if __name__ == "__main__":
    main()
