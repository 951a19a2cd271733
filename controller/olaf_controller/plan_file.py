"""plan.json as the one desired state: `olaf ctl` rewrites it, and the controller follows it."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from olaf_core.errors import InputError
from olaf_core.plan import Plan

log = logging.getLogger(__name__)


class PlanFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen = self._contents()
        self._plan = Plan.load(path)

    def current(self) -> Plan:
        """The last plan that the file held, so a slip in an editor stops nothing."""
        if (contents := self._contents()) != self._seen:
            self._seen = contents
            try:
                self._plan = Plan.load(self._path)
            except InputError as error:
                log.warning("keeping the last plan: %s", error)
        return self._plan

    def save(self, plan: Plan) -> None:
        try:
            plan.save(self._path.resolve())  # Through a link, not over it.
        except OSError as error:
            raise InputError(
                f"cannot rewrite {self._path}: {error.strerror}; run this as its owner"
            ) from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lets one editor in at a time. The lock is the folder's, since the file gets replaced."""
        folder = os.open(self._path.resolve().parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def _contents(self) -> bytes | None:
        try:
            return self._path.read_bytes()
        except OSError:
            return None
