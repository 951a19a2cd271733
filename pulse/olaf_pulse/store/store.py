"""A model's versions in a bucket. Data goes first, then its link, and the version's record last."""

import json
import logging
import os
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from olaf_pulse.store import checkpoints, records
from olaf_pulse.store.buckets import Bucket, FolderBucket, open_bucket
from olaf_pulse.store.errors import DamagedError, NoVersionError, StoreError
from olaf_pulse.store.formats import check_format, is_marked, marker
from olaf_pulse.store.records import FORMAT, LINKS, MARKER, VERSIONS, Link, Version
from olaf_pulse.store.signing import signed_if_asked
from olaf_pulse.store.transfers import Transfers

log = logging.getLogger(__name__)
_RECORD = TypeAdapter(Version)


class Store:
    """A folder, `s3://BUCKET/PREFIX`, or any other bucket. Reading it writes nothing."""

    def __init__(self, location: str | os.PathLike[str] | Bucket) -> None:
        bucket = open_bucket(location) if isinstance(location, str | os.PathLike) else location
        self.bucket = signed_if_asked(bucket)
        self.transfers = Transfers(self.bucket)
        self.folder = bucket.root if isinstance(bucket, FolderBucket) else None
        self._is_marked = False
        self._last_seen = 0

    def __str__(self) -> str:
        return str(self.bucket)

    def versions(self) -> list[Version]:
        """The versions that are kept, oldest first."""
        return list(filter(None, map(self._read, self.numbers())))

    def oldest(self) -> Version | None:
        return next(filter(None, map(self._read, self.numbers())), None)

    def newest(self) -> Version | None:
        return next(filter(None, map(self._read, reversed(self._last_numbers()))), None)

    def require_newest(self) -> Version:
        if (newest := self.newest()) is None:
            raise NoVersionError(f"{self} has no version; check the path, or publish one")
        return newest

    def next_number(self) -> int:
        return max(self._last_numbers(), default=-1) + 1

    def numbers(self, first: int = 0) -> list[int]:
        self.exists()  # It refuses a later format.
        entries = self.bucket.entries(VERSIONS, f"{VERSIONS}/{first:012}")
        numbers = (records.version_number(entry.key) for entry in entries)
        return [number for number in numbers if number is not None]

    def links(self, first: int = 0) -> list[Link]:
        """The patches that lead to version `first` or a later one."""
        entries = self.bucket.entries(LINKS, f"{LINKS}/{first:012}")
        return list(filter(None, (Link.from_key(entry.key) for entry in entries)))

    def exists(self) -> bool:
        self._is_marked = self._is_marked or is_marked(self.bucket, MARKER, FORMAT)
        return self._is_marked

    def mark(self) -> None:
        """Makes it a store, and so shows that it can be written."""
        if self.exists():
            return
        if self.folder and checkpoints.holds_model(self.folder):
            raise StoreError(f"{self} holds a model; give the store a folder of its own")
        self.bucket.put(MARKER, marker(FORMAT), replace=False)

    def add_link(self, link: Link, patch: Path) -> None:
        """A link that is added a second time is being repaired, so all of it is sent again."""
        is_new = self.bucket.get(link.key) is None
        self.transfers.upload(patch, link.blob, resume=is_new)
        self.bucket.put(link.key, b"")

    def commit(self, version: Version) -> bool:
        """Shows the version to readers. False if its number has gone to another."""
        key, record = records.version_key(version.number), {"format": FORMAT, **asdict(version)}
        data = json.dumps(record).encode()
        return self.bucket.put(key, data, replace=False) or self.bucket.get(key) == data

    def _last_numbers(self) -> list[int]:
        """Lists only the end, unless the store has begun again."""
        numbers = self.numbers(max(self._last_seen - 1, 0)) or self.numbers()
        self._last_seen = max(numbers, default=0)
        return numbers

    def _read(self, number: int) -> Version | None:
        key = records.version_key(number)
        if (data := self.bucket.get(key)) is None:
            return None
        try:
            check_format(data, FORMAT, f"{self}/{key}")
            return _RECORD.validate_json(data)
        except (DamagedError, ValidationError):
            log.warning("%s/%s is damaged, and is passed over", self, key)
            return None


Location = str | os.PathLike[str] | Store


def as_store(location: Location) -> Store:
    return location if isinstance(location, Store) else Store(location)


def versions(store: Location) -> list[Version]:
    """The versions that a store keeps, oldest first."""
    source = as_store(store)
    return source.versions() or [source.require_newest()]
