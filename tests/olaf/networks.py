"""Brings up real Mininet networks for tests, through the command line."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from olaf.network.namespaces import run_inside
from olaf.network.state import NetworkFolder

needs_mininet = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("mnexec"), reason="Mininet needs root and mnexec"
)


class Checkout:
    """A working directory, with at most one network."""

    def __init__(self, path):
        self.path = path
        self.folder = NetworkFolder(path / "runs" / "network")

    def command(self, *words):
        return [sys.executable, "-m", "olaf", *map(str, words)]

    def olaf(self, *words):
        return subprocess.run(self.command(*words), cwd=self.path, capture_output=True, text=True)

    def json(self, *words):
        result = self.olaf(*words, "--json")
        assert result.stdout, result.stderr
        return result.returncode, json.loads(result.stdout)

    def on(self, node, *command):
        return run_inside(self.folder.running().pids[node], list(command))

    @contextmanager
    def network(self, experiment, switch):
        (self.path / "experiment.toml").write_text(experiment)
        try:
            _, self.outline = self.json(
                "network", "up", "--config=experiment.toml", "--switch", switch
            )
            yield self
        finally:
            self.olaf("network", "down")


def eventually(condition):
    """pytest's timeout ends a wait that is in vain."""
    while not (result := condition()):
        time.sleep(0.05)
    return result
