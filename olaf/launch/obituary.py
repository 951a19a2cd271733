"""What the user is told of a role that has ended. A `status` is as `subprocess` gives it."""

import signal
from pathlib import Path

from olaf.launch.role import Role

_LOG_LINES = 60
_SIGNAL_NAMES = {int(each): each.name for each in signal.Signals}


def fate_of(status: int) -> str:
    if status < 0:
        return f"was killed by {_SIGNAL_NAMES.get(-status, f'signal {-status}')}"
    return "failed" if status else "was stopped"


def obituary(role: Role, status: int, log: Path, said: str) -> str:
    """`said` is what it wrote to its log in its last life."""
    fate = fate_of(status)
    if "\nTimeout (" in f"\n{said}":
        fate = "hung (a slow env needs a longer `hang_timeout`)"
    return "\n".join([f"{role.title} {fate}; its log is {log}", *said.splitlines()[-_LOG_LINES:]])
