"""The processes of a run: started together, watched, and never left behind."""

import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from olaf.launch.launcher import Role
from olaf.launch.tether import TETHER
from olaf_core.errors import RunError

_LOG_LINES = 40
_WORKER_GRACE_S = 2
_GRACE_S = 30  # A server may have a large checkpoint to write.
# Several processes, each with a thread for every core, crawl.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class Processes:
    def __init__(self, log_of: Callable[[str], Path]) -> None:
        self._log_of = log_of
        self._running: list[tuple[Role, subprocess.Popen[bytes]]] = []

    def start(self, role: Role) -> None:
        """In a process group of its own, so that Ctrl-C reaches only us, who stop it in order."""
        log = self._log_of(role.name)
        log.parent.mkdir(exist_ok=True)
        with log.open("ab") as output:
            process = subprocess.Popen(
                role.command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env={**os.environ, **_ONE_THREAD, TETHER: "1", "PYTHONUNBUFFERED": "1"},
                process_group=0,
            )
        self._running.append((role, process))

    def check(self) -> None:
        for role, process in self._running:
            if process.poll() is not None:
                raise RunError(self._obituary(role, process.returncode))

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
        log = self._log_of(role.name)
        lines = log.read_text(errors="replace").splitlines()[-_LOG_LINES:]
        fate = f"was killed by {signal.Signals(-status).name}" if status < 0 else "failed"
        if any(line.startswith("Timeout (") for line in lines):
            fate = "hung (a slow env needs a longer `hang_timeout`)"
        return "\n".join([f"{role.title} {fate}; its log is {log}", *lines])
