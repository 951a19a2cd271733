"""Checks this machine's tools, versions and rights. Only what `olaf train` needs can fail."""

import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from olaf.doctor.findings import Finding, fail, note, ok
from olaf.launch.bmv2 import BINARY
from olaf.network import tools
from olaf.network.rights import is_root, with_sudo
from olaf.network.shaping import has_netem
from olaf.tools.p4c import COMPILER

_LIBRARIES = ("grpcio", "protobuf", "finsy", "llvmlite", "numpy", "gymnasium", "torch")
_TESTED_BMV2 = (1, 15)
_TESTED_P4C = (1, 2, 5)
_WANTED_BUFFER_BYTES = 4 * 2**20


def check_machine() -> Iterator[Finding]:
    yield _system()
    yield _libraries()
    yield _p4_tool("bmv2", BINARY, _TESTED_BMV2, "Mininet runs the embedded switch")
    yield _p4_tool("p4c", COMPILER, _TESTED_P4C, "`olaf compile` needs docker")
    yield _mininet()
    yield _rights()
    if is_root() and not tools.missing("unshare", "tc"):
        yield _netem()
    if sys.platform == "linux":
        yield _buffers()


def _system() -> Finding:
    detail = f"Python {platform.python_version()} on {platform.system()} {platform.release()}"
    if platform.system() != "Linux":
        return fail("system", None, detail, "the switch's ports need Linux; use a VM or docker")
    return ok("system", detail)


def _libraries() -> Finding:
    try:
        versions = [f"{name} {metadata.version(name)}" for name in ("olaf-rl", *_LIBRARIES)]
    except metadata.PackageNotFoundError as error:
        return fail("libraries", None, f"{error.name} is not installed", "run `make setup`")
    return ok("libraries", ", ".join(versions))


def _p4_tool(check: str, binary: str, tested: tuple[int, ...], otherwise: str) -> Finding:
    fix = "p4lang has packages and images of it"
    if not shutil.which(binary):
        return note(check, f"{binary} is not on PATH, so {otherwise}", fix)
    if (version := _version_of(binary)) is None:
        return note(check, f"`{binary} --version` fails", f"reinstall it; {fix}")
    detail = f"{binary} {'.'.join(map(str, version))}"
    if version < tested:
        return note(check, f"{detail} is older than the tested {'.'.join(map(str, tested))}", fix)
    return ok(check, detail)


def _version_of(binary: str) -> tuple[int, ...] | None:
    try:
        result = subprocess.run(
            [binary, "--version"], capture_output=True, text=True, timeout=30, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    number = re.search(r"\d+(\.\d+)+", result.stdout + result.stderr)
    return tuple(map(int, number[0].split("."))) if number else None


def _mininet() -> Finding:
    if complaint := tools.missing(*tools.DEBIAN_PACKAGES) or (
        not find_spec("mininet") and tools.NO_MODULE
    ):
        detail, _, fix = complaint.partition("; ")
        return note("mininet", detail, fix)
    return ok("mininet", f"Mininet is installed, with {', '.join(tools.DEBIAN_PACKAGES)}")


def _rights() -> Finding:
    if not is_root():
        return note("rights", "not root, which only Mininet needs", f"for that: {with_sudo()}")
    if shutil.which("unshare") and not tools.can_make_namespaces():
        return note("rights", *tools.NO_NAMESPACES.split("; "))
    return ok("rights", "root")


def _netem() -> Finding:
    if has_netem():
        return ok("netem", "tc can delay and lose packets")
    return note("netem", "tc cannot use netem, so Mininet's links delay and lose in user space")


def _buffers() -> Finding:
    try:
        most_bytes = int(Path("/proc/sys/net/core/rmem_max").read_text())
    except OSError:
        return note("buffers", "net.core.rmem_max cannot be read here")
    detail = f"a socket may buffer {most_bytes // 1024} KiB"
    if most_bytes < _WANTED_BUFFER_BYTES:
        fix = f"run: sudo sysctl net.core.rmem_max={_WANTED_BUFFER_BYTES}"
        return note("buffers", f"{detail}, which a large model's bursts can overflow", fix)
    return ok("buffers", detail)
