"""The fork server: imports what roles need, reads one request, forks each role, and ends.

It runs none of the user's code, and makes no thread and no gRPC object, so forking it is safe.
"""

import atexit
import gc
import json
import os
import runpy
import shlex
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TypedDict

from setproctitle import setproctitle

from olaf.launch.role import OLAF

_STDIN, _STDOUT, _STDERR = range(3)


class Request(TypedDict):
    commands: dict[str, list[str]]
    """By the paths of their logs."""
    environment: dict[str, str]
    job_modules: list[str]
    """What the launcher needed to check these jobs: Gymnasium's own envs, or torch's backend."""


def serve() -> NoReturn:
    """Answers with each role's process id. If it fails, the launcher starts the rest itself."""
    try:
        gc.disable()
        setproctitle("olaf fork server")  # Its first call must come before the environment changes.
        pids = os.dup(_STDOUT)
        os.dup2(_STDERR, _STDOUT)
        from olaf.launch.forking.preload import preload, preload_network

        preload_network()
        request: Request = json.loads(sys.stdin.readline())
        os.environ.clear()
        os.environ.update(request["environment"])
        for log, command in request["commands"].items():
            preload(command[command.index("role") + 1], request["job_modules"])
            gc.freeze()  # Or each role's collector would copy every page that it shares.
            if (pid := os.fork()) == 0:
                os.close(pids)
                _be_role(command, log)
            os.setpgid(pid, pid)
            os.write(pids, b"%d\n" % pid)
    finally:
        os._exit(0)


def serve_as_clone(stdin: int, stdout: int) -> NoReturn:
    """First sheds what a fresh interpreter would not have."""
    try:
        os.dup2(stdin, _STDIN)
        os.dup2(stdout, _STDOUT)
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STDERR)
        # Not up to the limit: some Pythons close one by one, and a container's may be a billion.
        highest = max(int(path.name) for path in Path("/proc/self/fd").iterdir())
        os.closerange(_STDERR + 1, highest + 1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        sys.stdin = open(_STDIN, closefd=False)  # noqa: SIM115
        serve()
    finally:
        os._exit(0)  # Or an early Ctrl-C would send it back into the launcher's code.


def _be_role(command: list[str], log: str) -> NoReturn:
    """Ends as the command would, but without taking the interpreter apart."""
    status = 1
    try:
        _write_to(log)
        setproctitle(shlex.join(["olaf", *command[len(OLAF) :]]))
        _reseed()
        gc.enable()
        sys.argv = command[len(OLAF) - 1 :]
        runpy.run_module("olaf", run_name="__main__")
        status = 0
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
    except BaseException:
        traceback.print_exc()
    finally:
        atexit._run_exitfuncs()
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(status)


def _write_to(log: str) -> None:
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, _STDOUT)
    os.dup2(output, _STDERR)
    os.close(output)
    sys.stdout = open(_STDOUT, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115


def _reseed() -> None:
    """Or the envs of all workers would draw the same numbers from the global generators."""
    for name in ("numpy.random", "torch"):
        if module := sys.modules.get(name):
            module.seed()


if __name__ == "__main__":
    serve()
