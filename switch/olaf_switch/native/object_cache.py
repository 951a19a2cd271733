"""Keeps object code on disk. A cache that is damaged or cannot be written only costs time."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs

_KEPT_FILES = 512
_DIGEST_BYTES = hashlib.sha256().digest_size


def directory() -> Path:
    return platformdirs.user_cache_path("olaf-switch")


def read(key: str) -> bytes | None:
    path = directory() / f"{key}.o"
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # Marks it as used, for eviction.
    digest, object_code = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return object_code if hashlib.sha256(object_code).digest() == digest else None


def write(key: str, object_code: bytes) -> None:
    folder = directory()
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".tmp", delete=False) as file:
            file.write(hashlib.sha256(object_code).digest() + object_code)
        Path(file.name).replace(folder / f"{key}.o")
        by_age = sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime, reverse=True)
        for stale in by_age[_KEPT_FILES:]:
            stale.unlink()
