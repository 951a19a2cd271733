"""The processes of a run: started together, watched, and never left behind."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from olaf.launch.restarts import Restarts
from olaf.launch.role import Role
from olaf.launch.tether import TETHER
from olaf_core.errors import RunError

_LOG_LINES = 40
_WORKER_GRACE_S = 2
_GRACE_S = 30  # A server may have a large checkpoint to write.
# Several processes, each with a thread for every core, crawl.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_BAD_INPUT = 2  # The role could not do its work at all.
log = logging.getLogger(__name__)


class Processes:
    def __init__(self, log_of: Callable[[str], Path]) -> None:
        self._log_of = log_of
        self._restarts = Restarts()
        self._log_starts: dict[str, int] = {}
        self._running: list[tuple[Role, subprocess.Popen[bytes]]] = []

    def start(self, role: Role) -> None:
        """In a process group of its own, so that Ctrl-C reaches only us, who stop it in order."""
        path = self._log_of(role.name)
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as output:
            self._log_starts[role.name] = output.tell()  # A resumed run adds to its logs.
            process = subprocess.Popen(
                role.command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=_environment(role),
                process_group=0,
            )
        self._running.append((role, process))

    def check(self) -> None:
        """Starts a killed role again. Raises if one is lost that the run cannot do without."""
        for role, process in [pair for pair in self._running if pair[1].poll() is not None]:
            status = process.returncode
            self._stop(role.__eq__, 0)
            if status < 0 and self._restarts.grant(role, _fate(status), time.monotonic()):
                self.start(role)
                continue
            obituary = self._obituary(role, status)
            if role.missed_as is None or status == _BAD_INPUT:
                raise RunError(obituary)
            log.warning("%s. Training goes on, but %s", obituary.splitlines()[0], role.missed_as)

    def stop_workers(self, job: int) -> None:
        self._stop(lambda role: role.works_for == job, _WORKER_GRACE_S)

    def close(self) -> None:
        try:
            self._stop(lambda role: role.works_for is not None, _WORKER_GRACE_S)
        finally:
            self._stop(lambda _: True, _GRACE_S)

    def _stop(self, is_chosen: Callable[[Role], bool], grace_s: float) -> None:
        chosen = [process for role, process in self._running if is_chosen(role)]
        deadline_s = time.monotonic() + grace_s
        for process in chosen:
            process.terminate()
        for process in chosen:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline_s - time.monotonic(), 0))
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # Whatever its env started goes too.
            process.communicate()
        self._running = [
            (role, process) for role, process in self._running if process not in chosen
        ]

    def _obituary(self, role: Role, status: int) -> str:
        path = self._log_of(role.name)
        said = path.read_bytes()[self._log_starts[role.name] :].decode(errors="replace")
        lines = said.splitlines()[-_LOG_LINES:]
        fate = _fate(status)
        if "\nTimeout (" in f"\n{said}":
            fate = "hung (a slow env needs a longer `hang_timeout`)"
        return "\n".join([f"{role.title} {fate}; its log is {path}", *lines])


def start_processes(
    roles: Iterable[Role], log_of: Callable[[str], Path], stack: ExitStack
) -> Processes:
    processes = stack.enter_context(closing(Processes(log_of)))
    for role in roles:
        processes.start(role)
    return processes


def _fate(status: int) -> str:
    if status < 0:
        return f"was killed by {signal.Signals(-status).name}"
    return "failed" if status else "was stopped"


def _environment(role: Role) -> dict[str, str]:
    environment = {**os.environ, **_ONE_THREAD, TETHER: "1", "PYTHONUNBUFFERED": "1"}
    if sys.executable in role.command:  # It finds the user's modules wherever we found them.
        environment["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
    return environment
