"""An S3-compatible bucket, set up from the usual AWS_* variables."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from obstore import exceptions
from obstore.store import S3Store

from olaf_pulse.store.buckets import Entry
from olaf_pulse.store.errors import StoreError, UnreachableError

if TYPE_CHECKING:
    from obstore.store import ClientConfig

_URL = re.compile(r"s3://([\w.-]+)(?:/([^?#]*))?")
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_RETRIES = 4
_REFUSED = (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError)


class S3Bucket:
    def __init__(self, url: str) -> None:
        if not (match := _URL.fullmatch(url)):  # It may hold a password, so it is not repeated.
            raise StoreError(f"write s3://BUCKET/PREFIX, and put keys in {' and '.join(_KEYS)}")
        self._url = url.rstrip("/")
        endpoint = next(filter(None, map(os.environ.get, _ENDPOINTS)), "")
        if endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint):
            raise StoreError("AWS_ENDPOINT_URL must look like https://HOST:PORT")
        if sum(key in os.environ for key in _KEYS) == 1:
            raise StoreError(f"only one of {' and '.join(_KEYS)} is set; set both, or neither")
        options: ClientConfig = {"allow_http": endpoint.startswith("http:"), "timeout": "10m"}
        if authority := os.environ.get("AWS_CA_BUNDLE"):
            if not os.access(authority, os.R_OK):
                raise StoreError("AWS_CA_BUNDLE must be the path of a PEM file that can be read")
            options["root_certificate"] = Path(authority).read_bytes()
        with self._explained():
            self._client = S3Store(
                match[1],
                prefix=(match[2] or "").strip("/") or None,
                skip_signature=not _signs(),
                client_options=options,
                retry_config={"max_retries": _RETRIES, "retry_timeout": timedelta(minutes=3)},
            )

    def __str__(self) -> str:
        return self._url

    def get(self, key: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError):
            return bytes(self._client.get(key).bytes())
        return None

    def put(self, key: str, data: bytes, *, replace: bool = True) -> bool:
        with self._explained(), suppress(exceptions.AlreadyExistsError):
            mode = "overwrite" if replace else "create"
            self._client.put(key, data, mode=mode, use_multipart=False)  # type: ignore[arg-type]
            return True
        return False

    def entries(self, folder: str, after: str = "") -> list[Entry]:
        with self._explained():
            found = self._client.list(folder, offset=after or None).collect()
        return sorted(Entry(e["path"], e["size"], e["last_modified"].timestamp()) for e in found)

    def delete(self, key: str) -> None:
        with self._explained(), suppress(FileNotFoundError):
            self._client.delete(key)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """A server's errors can quote the request, keys and all, so only a code is passed on."""
        try:
            yield
        except (exceptions.BaseError, OSError, ValueError) as error:
            code = match[1] if (match := re.search(r"<Code>(\w+)</Code>", str(error))) else ""
            if isinstance(error, _REFUSED) or re.search(r"status code: 40[13]", str(error)):
                raise StoreError(
                    f"{self} refuses access ({code or 'denied'}); check {' and '.join(_KEYS)}"
                ) from None
            if "InvalidCertificate" in str(error):
                raise StoreError(
                    f"the certificate of {self}'s server is not trusted; "
                    "name its authority's PEM file in AWS_CA_BUNDLE"
                ) from None
            if code == "NoSuchBucket" or isinstance(error, FileNotFoundError):
                raise StoreError(f"the bucket of {self} does not exist; create it first") from None
            raise UnreachableError(
                f"cannot reach {self} ({code or 'no answer'}); "
                "check AWS_ENDPOINT_URL, AWS_REGION and the network"
            ) from None


def _signs() -> bool:
    """Without keys, a client that signs asks the machine's metadata address for some."""
    return all(map(os.environ.get, _KEYS)) or os.environ.get("PULSE_S3_ROLE") == "1"
