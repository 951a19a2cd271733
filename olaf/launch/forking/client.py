"""The launcher's end of a fork server."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

from olaf.launch.environment import environment_for
from olaf.launch.forking import server
from olaf.launch.forking.adoption import Child, adopting, can_adopt
from olaf.launch.forking.server import Request
from olaf.launch.role import OLAF

_SHARED_PACKAGES = ("olaf_workers.", "gymnasium.envs.")


class ForkServer:
    """Serves one request and ends. Its stdin goes on as the tether of the roles that it forked."""

    def __init__(self, process: Child | subprocess.Popen[bytes], requests: int, pids: int) -> None:
        self._process = process
        self._requests = open(requests, "wb", buffering=0)  # noqa: SIM115
        self._pids = open(pids, "rb")  # noqa: SIM115

    @classmethod
    def spawn(cls) -> Self | None:
        """A fresh interpreter, whatever state this one is in. None where it would not work."""
        if not can_adopt():
            return None
        (stdin, requests), (pids, stdout) = os.pipe(), os.pipe()
        command = [sys.executable, "-P", "-m", server.__name__]
        process = subprocess.Popen(
            command,
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.DEVNULL,
            env=environment_for(command),
            process_group=0,
        )
        os.close(stdin)
        os.close(stdout)
        return cls(process, requests, pids)

    @classmethod
    def clone(cls) -> Self | None:
        """A copy of this process with its imports, for one that has run no user's code yet."""
        if not can_adopt() or len(list(Path("/proc/self/task").iterdir())) > 1:
            return cls.spawn()
        (stdin, requests), (pids, stdout) = os.pipe(), os.pipe()
        if (pid := os.fork()) == 0:
            server.serve_as_clone(stdin, stdout)
        os.setpgid(pid, pid)
        os.close(stdin)
        os.close(stdout)
        return cls(Child(pid), requests, pids)

    def fork(self, commands: dict[Path, list[str]]) -> dict[Path, Child]:
        """Runs `olaf role` commands, by their logs. Those that it leaves out are yours to start."""
        ours = {str(log): words for log, words in commands.items() if words[: len(OLAF)] == OLAF}
        request = Request(
            commands=ours,
            environment=environment_for(OLAF),
            job_modules=[name for name in list(sys.modules) if name.startswith(_SHARED_PACKAGES)],
        )
        with adopting():
            with suppress(BrokenPipeError):
                self._requests.write(json.dumps(request).encode() + b"\n")
            pids = self._pids.read().split()
            self._process.wait()
        return {Path(log): Child(int(pid)) for log, pid in zip(ours, pids, strict=False)}

    def close(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._requests.close()
        self._pids.close()
