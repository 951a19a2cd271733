"""Being root: asking for it, and leaving no files behind that only root can change."""

import os
import shlex
import sys
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from olaf.stored.run_folder import RunFolder
from olaf_core.errors import InputError


def is_root() -> bool:
    return os.geteuid() == 0


def with_sudo() -> str:
    """This command again. sudo resets PATH, so it needs the environment's full path."""
    script = Path(sys.executable).with_name("olaf")
    olaf = [str(script)] if script.exists() else [sys.executable, "-m", "olaf"]
    return shlex.join(["sudo", *olaf, *sys.argv[1:]])


def require_root() -> None:
    if not is_root():
        raise InputError(f"Mininet needs root; run: {with_sudo()}")


def hand_back(tree: Path) -> None:
    """Gives all that is in `tree` to whoever ran sudo, if it lies in a folder of theirs."""
    if tree.is_dir() and not tree.is_symlink():
        _hand_back_entry(tree)
        for child in tree.iterdir():
            hand_back(child)
    else:
        with suppress(FileNotFoundError):
            _hand_back_entry(tree)


def hand_back_run(folder: RunFolder) -> None:
    """By name, since --out may be a folder that holds other things too."""
    path = folder.path.resolve()
    for made in reversed([path, *takewhile(_only_leads_on, path.parents)]):
        _hand_back_entry(made)
    for tree in folder.contents:
        hand_back(tree)


def _only_leads_on(parent: Path) -> bool:
    """As does one that was made for the run: it is root's, and holds nothing else."""
    return parent.stat().st_uid == 0 and len(list(parent.iterdir())) == 1


def _hand_back_entry(path: Path) -> None:
    user, group = (int(os.environ.get(name, 0)) for name in ("SUDO_UID", "SUDO_GID"))
    if user and path.resolve().parent.stat().st_uid == user:
        os.lchown(path, user, group)
