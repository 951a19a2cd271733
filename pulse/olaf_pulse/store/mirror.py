"""A model folder that follows a store.

Each version is built whole in `.pulse/`, and never changed. The folder's own files are links
through `.pulse/current`, so one rename moves them all to the next version.
"""

import logging
import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import mkdtemp
from typing import Self

import olaf_pulse
from olaf_pulse.staging import sync
from olaf_pulse.store import checkpoints
from olaf_pulse.store.catch_up import catch_up
from olaf_pulse.store.draft import Draft
from olaf_pulse.store.errors import StoreError
from olaf_pulse.store.formats import mark_folder
from olaf_pulse.store.locks import owning
from olaf_pulse.store.records import HASH, MARKER, Version
from olaf_pulse.store.store import Location, as_store
from olaf_pulse.store.transfers import blob_of

log = logging.getLogger(__name__)
_FORMAT = 1
_STATE, _CURRENT, _HELD, _OWN = checkpoints.MIRROR_STATE, "current", "held", "own"


class Mirror:
    """A checkpoint that the folder holds already, or `base`, may spare the anchor."""

    def __init__(
        self,
        store: Location,
        folder: str | os.PathLike[str],
        *,
        base: str | os.PathLike[str] | None = None,
    ) -> None:
        self.version: Version | None = None
        self._store, self._folder = as_store(store), Path(folder).absolute()
        self._check_apart()
        self._state = self._folder / _STATE
        self._current = self._state / _CURRENT
        self._starts = {olaf_pulse.model_hash(base): Path(base)} if base else {}
        self._has_adopted = False
        with ExitStack() as stack:
            stack.enter_context(owning(self._state))
            mark_folder(self._state, _FORMAT)
            self._hash = self._resume()
            self._cleanup = stack.pop_all()

    @property
    def path(self) -> Path:
        """The current version's own folder. It lasts until the second version after it."""
        return self._current.resolve()

    def sync(self) -> Version:
        """The version that the folder then holds. An empty store raises `NoVersionError`."""
        newest = self._store.require_newest()
        if newest != self.version:
            place = self._state / f"v{newest.number}-{newest.hash}"
            if not (self._hash == newest.hash and place == self._state / self.path.name):
                self._build(newest, place)
            self._show(place)
            self.version, self._hash = newest, newest.hash
        return newest

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_apart(self) -> None:
        folder, store = self._folder.resolve(), self._store.folder
        if (folder / MARKER).exists() or (store and folder.is_relative_to(store.resolve())):
            raise StoreError(f"{self._folder} is in a store; give the model a folder of its own")

    def _resume(self) -> str | None:
        """What was in the folder at first is kept for good, as `held`."""
        held = self._state / _HELD
        if not (self._current.is_symlink() or any(map(_is_ours, self._folder.iterdir()))):
            checkpoints.remove(held)
            held.mkdir()
            found = checkpoints.weight_files(self._folder) + checkpoints.side_files(self._folder)
            for path in found:
                (shutil.copyfile if path.is_symlink() else os.link)(path, held / path.name)
        if checkpoints.weight_files(held) and (start := checkpoints.hash_if_sound(held)):
            self._starts[start] = held
        return checkpoints.hash_if_sound(self.path) if self._current.exists() else None

    def _build(self, version: Version, place: Path) -> None:
        sources = self._starts | ({self._hash: self.path} if self._hash else {})
        if (same := sources.get(version.hash)) and checkpoints.hash_if_sound(same) != version.hash:
            del sources[version.hash]  # It would be copied as it is, with no patch to check it.
        draft = Draft(self._state / "draft", sources)
        after = self.version.number if self.version else -1
        catch_up(self._store, draft, version, self._state / "spool", after)
        folder = draft.finished(version.hash)
        if not self._has_adopted:
            self._adopt_files(version)
        self._add_files(version, folder)
        for path in (*folder.iterdir(), folder):
            sync(path)
        checkpoints.remove(place)
        folder.rename(place)

    def _adopt_files(self, version: Version) -> None:
        """The reader's own, such as a tokenizer. Those beside other weights are another model's."""
        ends = [end for link in self._store.links() for end in (link.base, link.result)]
        known = {version.hash, *ends, (self._store.oldest() or version).hash}
        held, own = self._state / _HELD, self._state / _OWN
        own.mkdir(exist_ok=True)
        homes = [path for start, path in self._starts.items() if start in known]
        if not checkpoints.weight_files(held):
            homes.append(held)
        elif held not in homes and self.path.name in (_CURRENT, _HELD):
            log.warning(
                "the store does not know the model in %s; it moves to %s", self._folder, held
            )
        for home in reversed(homes):
            for path in checkpoints.side_files(home):
                shutil.copyfile(path, own / path.name)
        self._has_adopted = True

    def _add_files(self, version: Version, folder: Path) -> None:
        for path in checkpoints.side_files(self._state / _OWN):
            shutil.copyfile(path, folder / path.name)
        for name, blob in version.files.items():
            copies = (home / name for home in (self._current, self._state / _OWN))
            if same := next((x for x in copies if x.is_file() and blob_of(x) == blob), None):
                shutil.copyfile(same, folder / name)
            else:
                self._store.transfers.download(blob, self._state / "spool").replace(folder / name)
        lone = folder / "model.safetensors"
        if "adapter_config.json" in version.files and checkpoints.weight_files(folder) == [lone]:
            lone.replace(folder / "adapter_model.safetensors")

    def _show(self, place: Path) -> None:
        if not self._current.is_symlink():
            self._link(self._current, Path(_HELD))
            self._expose()
        elif self.path.name == _HELD:
            self._expose()  # It may have been cut short.
        before = self.path.name
        self._link(self._current, Path(place.name))
        self._expose()
        sync(self._state)  # Before any version goes, which a crash could make current again.
        if before != place.name:
            self._keep_only(before, place.name)

    def _keep_only(self, *versions: str) -> None:
        for path in self._state.iterdir():
            if re.fullmatch(rf"v\d+-{HASH}", path.name) and path.name not in versions:
                checkpoints.remove(path)

    def _expose(self) -> None:
        for path in self._current.iterdir():
            if not _is_ours(self._folder / path.name):
                self._set_aside(self._folder / path.name)
                self._link(self._folder / path.name, Path(_STATE, _CURRENT, path.name))
        for path in self._folder.iterdir():
            if _is_ours(path) and not path.exists():
                path.unlink()

    def _set_aside(self, path: Path) -> None:
        """A file that came after `held` was made may be someone's only copy."""
        held = self._state / _HELD / path.name
        if path.is_symlink() or not path.is_file() or (held.exists() and held.samefile(path)):
            return
        (self._state / "replaced").mkdir(exist_ok=True)
        aside = Path(mkdtemp(dir=self._state / "replaced"), path.name)
        os.link(path, aside)
        log.warning("%s gives way to the store's, and is kept as %s", path, aside)

    def _link(self, path: Path, target: Path) -> None:
        draft = self._state / "link"
        draft.unlink(missing_ok=True)
        draft.symlink_to(target)
        draft.replace(path)


def _is_ours(path: Path) -> bool:
    return path.is_symlink() and path.readlink() == Path(_STATE, _CURRENT, path.name)
