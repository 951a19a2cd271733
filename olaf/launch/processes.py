"""The processes of a run: started together, watched, and never left behind."""

import logging
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from olaf.launch.environment import environment_for
from olaf.launch.forking.adoption import Child
from olaf.launch.forking.client import ForkServer
from olaf.launch.obituary import fate_of, obituary
from olaf.launch.restarts import Restarts
from olaf.launch.role import GRACE_S, WORKER_GRACE_S, Role
from olaf_core.errors import RunError

_POLL_S = 0.002
_BAD_INPUT = 2  # The role could not do its work at all.
log = logging.getLogger(__name__)


class Processes:
    """Each has its own process group, so that Ctrl-C reaches only us, who stop them in order."""

    def __init__(self, log_of: Callable[[str], Path]) -> None:
        self._log_of = log_of
        self._restarts = Restarts()
        self._log_starts: dict[str, int] = {}
        self._running: list[tuple[Role, subprocess.Popen[bytes] | Child]] = []

    def start(self, role: Role) -> None:
        with self._new_life_in_log(role).open("ab") as output:
            process = subprocess.Popen(
                role.command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment_for(role.command),
                process_group=0,
            )
        self._running.append((role, process))

    def start_all(self, roles: list[Role], forks: ForkServer | None) -> None:
        by_log = {self._new_life_in_log(role).resolve(): role for role in roles}
        forked = forks.fork({log: role.command for log, role in by_log.items()}) if forks else {}
        self._running += [(by_log.pop(log), child) for log, child in forked.items()]
        for role in by_log.values():
            self.start(role)

    def check(self) -> None:
        """Starts a killed or stopped role again. Raises if one is lost that the run needs."""
        for role, process in list(self._running):
            if (status := process.poll()) is None:
                continue
            self._stop(role.__eq__, 0)
            # Whoever stops a role that the run can do without may mean to run their own.
            is_lost = status < 0 or (status == 0 and role.missed_as is None)
            if is_lost and self._restarts.grant(role, fate_of(status), time.monotonic()):
                self.start(role)
                continue
            news = obituary(role, status, self._log_of(role.name), self._said_by(role))
            if role.missed_as is None or status == _BAD_INPUT:
                raise RunError(news)
            log.warning("%s. Training goes on, but %s", news.splitlines()[0], role.missed_as)

    def stop_workers(self, job: int) -> None:
        self._stop(lambda role: role.works_for == job and role.is_crew, WORKER_GRACE_S)
        self._stop(lambda role: role.works_for == job, WORKER_GRACE_S)

    def close(self) -> None:
        try:
            self._stop(lambda role: role.is_crew, WORKER_GRACE_S)
        finally:
            self._stop(lambda _: True, GRACE_S)

    def _stop(self, is_chosen: Callable[[Role], bool], grace_s: float) -> None:
        chosen = [process for role, process in self._running if is_chosen(role)]
        deadline_s = time.monotonic() + grace_s
        for process in chosen:
            process.terminate()
        for process in chosen:
            while process.poll() is None and time.monotonic() < deadline_s:
                time.sleep(_POLL_S)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # Whatever its env started goes too.
            process.wait()
            if process.stdin:
                process.stdin.close()
        self._running = [
            (role, process) for role, process in self._running if process not in chosen
        ]

    def _new_life_in_log(self, role: Role) -> Path:
        """A restarted role or a resumed run adds to its log."""
        path = self._log_of(role.name)
        path.parent.mkdir(exist_ok=True)
        path.touch()
        self._log_starts[role.name] = path.stat().st_size
        return path

    def _said_by(self, role: Role) -> str:
        said = self._log_of(role.name).read_bytes()[self._log_starts[role.name] :]
        return said.decode(errors="replace")


def start_processes(
    roles: list[Role],
    log_of: Callable[[str], Path],
    stack: ExitStack,
    forks: ForkServer | None = None,
) -> Processes:
    """They run until `stack` closes."""
    if forks:
        stack.callback(forks.close)
    processes = stack.enter_context(closing(Processes(log_of)))
    processes.start_all(roles, forks)
    return processes
