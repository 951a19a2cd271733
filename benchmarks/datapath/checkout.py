"""Runs the code of one checkout in processes of its own, and reads what they cost."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

Figures = dict[str, float]
Process = subprocess.Popen[str]
_FOLDERS = (".", "controller", "core", "ps", "pulse", "switch", "workers")
INSIDE = str(Path(__file__).with_name("inside.py"))


@dataclass(frozen=True)
class Checkout:
    root: Path

    @contextmanager
    def running(self, *arguments: object) -> Iterator[Process]:
        path = os.pathsep.join(str(self.root / folder) for folder in _FOLDERS)
        with subprocess.Popen(
            [sys.executable, "-P", *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def answer(self, *arguments: object) -> Figures:
        with self.running(INSIDE, *arguments) as process:
            return reading(process)


def reading(process: Process) -> Figures:
    """Asks a command of `inside` for its figures."""
    stdin, stdout = process.stdin, process.stdout
    if stdin is None or stdout is None:
        raise ValueError("the process has no pipes")
    print(file=stdin, flush=True)
    figures: Figures = json.loads(stdout.readline())
    return figures


def cpu_s(process: Process) -> float:
    """User and system time of all its threads, from the clock that Linux keeps for a process."""
    return time.clock_gettime(~process.pid << 3 | 2)


def peak_mb(process: Process) -> float:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6
