"""The actor that runs one role as its child, on whichever node Ray gave it."""

import fcntl
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import ray

from olaf.launch.environment import environment_for
from olaf.launch.ports import free_ports

PLAN = "plan.json"
MODULES = "modules"
_POLL_S = 0.1
_MOST_BYTES = 2**20


@dataclass(frozen=True)
class Cargo:
    """At home, the node of the run folder, a role runs as a local one. Elsewhere it has `files`."""

    home_node: str
    home_folder: str
    home_module_path: str
    plan_path: str
    """As the roles' commands have it."""
    files: dict[str, bytes]
    wants_metrics: bool


class Started(NamedTuple):
    ip: str
    pid: int
    metrics: str | None
    """Where it serves them."""


class Output(NamedTuple):
    text: bytes
    status: int | None
    """Once the process has ended."""


class RoleActor:
    """It needs two threads, since `stop` comes while `follow` waits. Nothing of the launcher's
    environment reaches it, so a role has the credentials of its node."""

    _process: subprocess.Popen[bytes]
    _folder: Path

    def __init__(self) -> None:
        self._reservations = ExitStack()

    def start(self, command: list[str], cargo: Cargo, folder_name: str) -> Started:
        """A role whose actor was lost may still be stopping. It holds the folder's lock, so its
        successor waits here until the ports are free."""
        ip = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
        metrics = None
        if cargo.wants_metrics:
            metrics = f"{ip}:{next(free_ports(self._reservations, ip))}"
            command = [*command, f"--metrics={metrics}"]
        self._folder = Path(tempfile.gettempdir(), folder_name)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        lock = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._process = self._spawn(command, cargo, lock)
        finally:
            os.close(lock)
        return Started(ip, self._process.pid, metrics)

    def follow(self) -> Output:
        """Waits until the role says something, or ends."""
        while (status := self._process.poll()) is None:
            if text := self._read(_POLL_S):
                return Output(text, None)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0.01)  # A closed pipe is always readable.
        self._kill_group()  # Whatever its env started goes too.
        text = self._read(0)
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            pipe.close()
        self._reservations.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        return Output(text, status)

    def stop(self, grace_s: float) -> None:
        self._process.terminate()
        try:
            self._process.wait(grace_s)
        except subprocess.TimeoutExpired:
            self._kill_group()

    def _spawn(self, command: list[str], cargo: Cargo, lock: int) -> subprocess.Popen[bytes]:
        environment = environment_for([sys.executable])
        if ray.get_runtime_context().get_node_id() == cargo.home_node:
            folder, environment["PYTHONPATH"] = Path(cargo.home_folder), cargo.home_module_path
        else:
            folder = self._folder
            unpack(cargo.files, folder)
            words = (PLAN if word == cargo.plan_path else word for word in command[1:])
            command = [sys.executable, *words]
            environment["PYTHONPATH"] = os.pathsep.join([str(folder / MODULES), *sys.path])
        return subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[lock],
            process_group=0,
        )

    def _read(self, timeout_s: float) -> bytes:
        assert self._process.stdout
        readable, _, _ = select.select([self._process.stdout], [], [], timeout_s)
        return os.read(self._process.stdout.fileno(), _MOST_BYTES) if readable else b""

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)


def unpack(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
