"""Writes a file beside its place and then renames it, so that a failure leaves no half of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from olaf_core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives the path to write to, which has the same name as `path`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
            yield Path(folder, path.name)
            Path(folder, path.name).replace(path)
    except OSError as error:
        reason = error.strerror or " ".join(str(error).split())
        raise InputError(f"cannot write {path}: {reason}; check the path") from error
