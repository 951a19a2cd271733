"""Runs the `olaf` command, to its end or in the background."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"
CARTPOLE = EXAMPLES / "cartpole.toml"
OLAF = Path(sys.executable).with_name("olaf")


def olaf(*arguments, cwd=None):
    return subprocess.run([OLAF, *arguments], cwd=cwd, capture_output=True, text=True)


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def is_running(pid):
    """A zombie has ended, though nobody may be left to collect it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class LiveRun:
    """`olaf train` in the background. Waits have no limit but the test's own."""

    def __init__(self, out, *arguments):
        self._metrics = out / "metrics.jsonl"
        self._stderr = tempfile.NamedTemporaryFile("w+")  # noqa: SIM115
        command = [OLAF, "train", "--out", out, *arguments]
        self.process = subprocess.Popen(command, stderr=self._stderr, process_group=0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    @property
    def stderr(self):
        return Path(self._stderr.name).read_text()

    def wait_for(self, is_wanted):
        """The first job's latest progress, once `is_wanted` likes it."""
        while True:
            assert self.process.poll() is None, self.stderr
            lines = self._metrics.read_text().split("\n")[:-1] if self._metrics.exists() else []
            if lines and is_wanted(job := next(iter(json.loads(lines[-1])["jobs"].values()))):
                return job
            time.sleep(0.1)

    def children(self):
        """Their current process ids, by role; a worker's or generator's ends in its number."""
        listing = ["ps", "-ww", "-o", "pid=,args=", "--ppid", str(self.process.pid)]
        found = {}
        for child, *words in map(
            str.split, subprocess.check_output(listing, text=True).splitlines()
        ):
            if "role" in words:  # Not one that has just died, or is just being started.
                numbers = [word.partition("=")[2] for word in words if word.startswith("--number=")]
                found["".join([words[words.index("role") + 1], *numbers])] = int(child)
        return found

    def wait_until_gone(self, pids):
        while any(map(is_running, pids)):
            time.sleep(0.1)
