"""Writes a file so that a crash leaves either the old one or the new one, whole."""

import errno
import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from olaf_core.errors import RunError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft beside `path`, with its suffix, which takes its place if all goes well."""
    draft = path.with_name(f".{path.stem}.{os.getpid()}{path.suffix}")
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Those that killed writers left. Only for the one process that now writes `path`."""
    for draft in path.parent.glob(f".{glob.escape(path.stem)}.[0-9]*{path.suffix}"):
        with suppress(OSError):
            draft.unlink()


@contextmanager
def explaining_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise RunError(
            f"the disk of {folder} is full; make room, and go on from the last complete "
            "checkpoint with --resume"
        ) from None


def drop_partial_line(path: Path) -> None:
    """Cuts off what a kill or a full disk left of the last line of a file that is appended to."""
    with suppress(FileNotFoundError), path.open("r+b") as file:
        file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))
