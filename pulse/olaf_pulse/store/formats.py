"""The number by which a store, a record or a folder of ours says how it is laid out."""

import json
from pathlib import Path

from olaf_pulse.store.buckets import Bucket, FolderBucket
from olaf_pulse.store.errors import DamagedError, StoreError
from olaf_pulse.store.signing import SECRET_VARIABLE, SIGNED


def check_format(data: bytes, known: int, where: str) -> None:
    if data.startswith(SIGNED):
        raise StoreError(f"{where} is signed; set {SECRET_VARIABLE} to its publisher's")
    try:
        found = json.loads(data)["format"]
    except (ValueError, LookupError, TypeError, RecursionError):
        found = None
    if isinstance(found, int) and found > known:
        raise StoreError(f"{where} has format {found}, not {known}; upgrade olaf-rl")
    if found != known:
        raise DamagedError(f'{where} is damaged; it should say "format": {known}')


def is_marked(bucket: Bucket, key: str, known: int) -> bool:
    if (data := bucket.get(key)) is not None:
        check_format(data, known, f"{bucket}/{key}")
    return data is not None


def marker(known: int) -> bytes:
    return json.dumps({"format": known}).encode()


def mark_folder(folder: Path, known: int) -> None:
    """Refuses one that a later release has laid out."""
    if not is_marked(bucket := FolderBucket(folder), "format.json", known):
        bucket.put("format.json", marker(known))
