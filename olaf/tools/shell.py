"""p4runtime-shell, in a virtual environment of its own.

It pins a protobuf that has known vulnerabilities and that the rest of OLAF cannot use, so it is
never installed beside OLAF.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

import platformdirs

from olaf_core.credentials import tls_files
from olaf_core.errors import InputError

REQUIREMENTS = (
    "p4runtime-shell==0.0.6",
    "p4runtime==1.4.1",
    "protobuf==3.20.3",
    "googleapis-common-protos==1.73.0",
    "grpcio==1.86.1",
    "ipython==7.31.1",
)


def shell_python() -> Path:
    """The Python that can import `p4runtime_sh`. The first call installs it, which needs PyPI."""
    folder = _environment_folder()
    folder.parent.mkdir(parents=True, exist_ok=True)
    complete = folder / "complete"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two first uses at once must not both install.
        if not (complete.exists() and (folder / "bin" / "python").exists()):
            _install(folder)
            complete.touch()
    return folder / "bin" / "python"


def exec_shell(address: str, device_id: int = 1, election_id: int = 1) -> NoReturn:
    """Replace this process with the shell, connected to the switch at `address` (host:port).

    The shell can always read. It can write only if no client has used a higher `election_id`.
    """
    python = str(shell_python())
    high, low = divmod(election_id, 1 << 64)
    options = [f"--grpc-addr={address}", f"--device-id={device_id}", f"--election-id={high},{low}"]
    if tls := tls_files():
        options += ["--ssl", f"--cacert={tls.authority}", f"--cert={tls.certificate}"]
        options += [f"--private-key={tls.key}"]
    sys.stdout.flush()
    # Isolated mode, or a PYTHONPATH could put OLAF's protobuf ahead of the shell's.
    os.execv(python, [python, "-I", "-m", "p4runtime_sh", *options])


def _environment_folder() -> Path:
    """Named after its contents, so that new pins or a new Python get a new environment."""
    digest = hashlib.sha256(repr((REQUIREMENTS, sys.version_info[:2])).encode()).hexdigest()
    return platformdirs.user_cache_path("olaf") / f"p4runtime-shell-{digest[:12]}"


def _install(folder: Path) -> None:
    print(f"Installing p4runtime-shell into {folder} (first use only)", file=sys.stderr)
    _run("venv", [sys.executable, "-m", "venv", "--clear", str(folder)], "install python3-venv")
    pip = [str(folder / "bin" / "python"), "-I", "-m", "pip", "--disable-pip-version-check"]
    _run("pip", [*pip, "install", *REQUIREMENTS], "check that pip can reach its package index")


def _run(tool: str, command: list[str], fix: str) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        lines = (result.stderr or result.stdout).strip().splitlines() or ["no message"]
        raise InputError(f"cannot install p4runtime-shell: {tool} said {lines[-1]!r}; {fix}")
