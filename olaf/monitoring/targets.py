"""The files in a run's folder from which Prometheus learns its roles' addresses."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from olaf_core.files import replacing

_FOLDER = "targets"
_SUFFIX = ".olaf.json"  # The folder may hold a user's files too.


@contextmanager
def announcing(run: Path, name: str, address: str) -> Iterator[None]:
    """A role that is started again under its name replaces its file, and keeps its series."""
    path = run / _FOLDER / f"{name}{_SUFFIX}"
    path.parent.mkdir(exist_ok=True)
    labels = {"run": run.resolve().name, "instance": name}
    with replacing(path) as draft:
        draft.write_text(json.dumps([{"targets": [address], "labels": labels}]) + "\n")
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def withdraw_all(run: Path) -> None:
    """A role that was killed has left its file."""
    for path in (run / _FOLDER).glob(f"*{_SUFFIX}"):
        path.unlink(missing_ok=True)
