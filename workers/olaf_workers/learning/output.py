"""Writes a file where the user asked for it, whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from olaf_core import files
from olaf_core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(path) as draft:
            yield draft
    except OSError as error:
        reason = error.strerror or " ".join(str(error).split())
        raise InputError(f"cannot write {path}: {reason}; check the path") from error
