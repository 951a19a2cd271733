"""Signs every object of a store, so that being able to write there is not enough to publish."""

import hmac
import logging
import os

from olaf_pulse.store.buckets import Bucket, Entry
from olaf_pulse.store.errors import StoreError
from olaf_pulse.store.records import MARKER

SECRET_VARIABLE = "PULSE_SECRET"
SIGNED = b"\x01SIG"
"""How a signed object begins. Its first byte is the version of the scheme."""
_LEAST_SECRET_BYTES = 16
_HEAD_BYTES = len(SIGNED) + 32
log = logging.getLogger(__name__)


def signed_if_asked(bucket: Bucket) -> Bucket:
    return SignedBucket(bucket, secret) if (secret := signing_secret()) else bucket


def signing_secret() -> bytes | None:
    if (secret := os.environ.get(SECRET_VARIABLE)) is None:
        return None
    if len(secret.strip()) < _LEAST_SECRET_BYTES:
        raise StoreError(
            f"{SECRET_VARIABLE} is shorter than {_LEAST_SECRET_BYTES} characters; "
            "make one with `openssl rand -hex 32`, or unset it"
        )
    return os.fsencode(secret.strip())


class SignedBucket:
    """An object with a wrong signature counts as missing, so readers take another route."""

    def __init__(self, bucket: Bucket, secret: bytes) -> None:
        self._bucket = bucket
        self._secret = secret

    def __str__(self) -> str:
        return str(self._bucket)

    def get(self, key: str) -> bytes | None:
        if (stored := self._bucket.get(key)) is None:
            return None
        data = stored[_HEAD_BYTES:]
        if hmac.compare_digest(stored[:_HEAD_BYTES], self._head(key, data)):
            return data
        if key == MARKER:
            raise StoreError(
                f"{self} is not signed with this {SECRET_VARIABLE}; "
                "use the publisher's, or unset it for a store that is not signed"
            )
        log.warning("%s/%s has no valid signature, and is passed over", self, key)
        return None

    def put(self, key: str, data: bytes, *, replace: bool = True) -> bool:
        return self._bucket.put(key, self._head(key, data) + data, replace=replace)

    def entries(self, folder: str, after: str = "") -> list[Entry]:
        return self._bucket.entries(folder, after)

    def delete(self, key: str) -> None:
        self._bucket.delete(key)

    def _head(self, key: str, data: bytes) -> bytes:
        """The key is signed too, or one object could be passed off as another."""
        signature = hmac.new(self._secret, key.encode() + b"\0", "sha256")
        signature.update(data)
        return SIGNED + signature.digest()
