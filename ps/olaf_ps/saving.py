"""Writes checkpoints off the packet loop's thread. One that fails leaves the last in place."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import RunError
from olaf_core.files import remove_drafts

log = logging.getLogger(__name__)


class Saver:
    def __init__(self, path: Path) -> None:
        remove_drafts(path)
        self._path = path
        self._disk = ThreadPoolExecutor(1)
        self._saving: Future[None] | None = None
        self.fault: str | None = None

    @property
    def is_busy(self) -> bool:
        return self._saving is not None and not self._saving.done()

    def save(self, checkpoint: Checkpoint) -> None:
        if self._saving:
            self._saving.result()
        self._saving = self._disk.submit(self._write, checkpoint)

    def close(self) -> None:
        self._disk.shutdown()
        if self._saving:
            self._saving.result()
        if self.fault:
            raise RunError(f"{self.fault}; --resume goes on from the checkpoint before")

    def _write(self, checkpoint: Checkpoint) -> None:
        try:
            checkpoint.save(self._path)
        except OSError as error:
            fault = f"cannot write {self._path}: {error.strerror}"
            if fault != self.fault:
                log.warning("%s; the last checkpoint stays", fault)
            self.fault = fault
        else:
            self.fault = None
