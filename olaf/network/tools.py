"""The programs that a network needs, and which switch it gets."""

import shutil
import subprocess
from importlib.util import find_spec

from olaf.launch.bmv2 import BINARY
from olaf.network.state import SwitchKind
from olaf_core.errors import InputError, suggest

DEBIAN_PACKAGES = {
    "mnexec": "mininet",
    "ifconfig": "net-tools",
    "ip": "iproute2",
    "tc": "iproute2",
    "ethtool": "ethtool",
    "setpriv": "util-linux",
    "unshare": "util-linux",
    "flock": "util-linux",
    "ping": "iputils-ping",
    "tcpdump": "tcpdump",
}
TO_BUILD = ("mnexec", "ifconfig", "ip", "tc", "ethtool", "setpriv", "unshare", "flock")
NO_MODULE = "Mininet's Python module is missing; run: pip install 'olaf-rl[mininet]'"
NO_NAMESPACES = "root may not make network namespaces here; a container needs --privileged"


def missing(*tools: str) -> str | None:
    """Which of them are not on PATH, and how to get those."""
    absent = [tool for tool in tools if not shutil.which(tool)]
    if not absent:
        return None
    packages = " ".join(sorted({DEBIAN_PACKAGES[tool] for tool in absent}))
    return (
        f"cannot find {', '.join(absent)}; "
        f"run: sudo apt-get install --no-install-recommends {packages}"
    )


def require(*tools: str) -> None:
    if complaint := missing(*tools):
        raise InputError(complaint)


def require_mininet() -> None:
    require(*TO_BUILD)
    if not find_spec("mininet"):
        raise InputError(NO_MODULE)
    if not can_make_namespaces():  # Mininet would wait for good for a shell that never starts.
        raise InputError(NO_NAMESPACES)


def can_make_namespaces() -> bool:
    command = ["unshare", "--net", "--mount", "true"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def choose_switch(wanted: str) -> SwitchKind:
    has_bmv2 = shutil.which(BINARY) is not None
    choices: dict[str, SwitchKind] = {
        "auto": "bmv2" if has_bmv2 else "embedded",
        "bmv2": "bmv2",
        "embedded": "embedded",
    }
    if (kind := choices.get(wanted.lower())) is None:
        raise InputError(f"--switch: {wanted!r} is not known; {suggest(wanted, choices)}")
    if kind == "bmv2" and not has_bmv2:
        raise InputError(
            f"{BINARY} is not on PATH; install p4lang's behavioral-model, or use --switch embedded"
        )
    return kind
