"""Runs commands and opens sockets in the network namespace of a node, known by a process id."""

import ctypes
import os
import shlex
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from olaf_core.errors import RunError

_CLONE_NEWNET = 0x40000000


def inside(pid: int, command: list[str]) -> list[str]:
    return ["mnexec", "-a", str(pid), *command]


def mortal(command: list[str]) -> list[str]:
    """The kernel ends it with whoever started it, even if that is killed outright."""
    return ["setpriv", "--pdeathsig=KILL", *command]


def run_inside(pid: int, command: list[str]) -> str:
    """Returns what it printed."""
    result = subprocess.run(inside(pid, command), capture_output=True, text=True, check=False)
    if result.returncode:
        raise RunError(f"`{shlex.join(command)}` failed: {' '.join(result.stderr.split())}")
    return result.stdout


def socket_inside(pid: int, kind: socket.SocketKind) -> socket.socket:
    """A socket stays in the namespace in which it was made, so only a passing thread moves."""

    def enter_and_open() -> socket.socket:
        with Path(f"/proc/{pid}/ns/net").open() as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return socket.socket(socket.AF_INET, kind)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(enter_and_open).result()
