"""The Redis or Valkey back end: connects, runs line.lua, and waits on its two lists."""

import json
import math
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from olaf_core.credentials import tls_files
from olaf_core.errors import InputError, RunError
from olaf_workers.experience.backend import (
    BACKLOG,
    MAX_DELIVERY_BUNDLES,
    RECENT_WEIGHT,
    Backlog,
    BufferUnreachableError,
    Demand,
    Limits,
    Parcel,
)
from olaf_workers.experience.bundle import MAX_BYTES, Bundle

# Sent with every call, so a server that has restarted needs nothing loaded.
_SCRIPT = files(__package__).joinpath("line.lua").read_bytes()
_KEYS = ("stream", "bundles", "totals", "bell", "passes")
_PORT = 6379
_KEEP_MS = 600_000
_PATIENCE_S = 5.0
_SHORTEST_WAIT_S = 0.002  # Zero would wait for ever.
_LONGEST_WAIT_S = 1.0
_MAY_PASS = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.OutOfMemoryError,
    redis.ReadOnlyError,
)


class StreamsBackend:
    def __init__(self, url: str, run_name: str, limits: Limits) -> None:
        self._url = url
        self._client = _client(url)
        self._is_closed = False
        self._keys = {key: f"olaf1:{{{run_name}}}:{key}" for key in _KEYS}
        self._limits = json.dumps(
            limits._asdict()
            | {
                "lease_ms": math.ceil(limits.lease_us / 1000),
                "keep_ms": limits.age_us // 1000 + _KEEP_MS,
                "delivery_bundles": MAX_DELIVERY_BUNDLES,
                "delivery_bytes": MAX_BYTES,
                "recent_weight": RECENT_WEIGHT,
                "consumer": secrets.token_hex(8),
            }
        )

    def store(self, bundle: Bundle, data: bytes) -> bool:
        name = secrets.token_hex(8)
        entry = {
            "name": name,
            "bytes": len(data),
            "trajectories": int(bundle.trajectories),
            "steps": int(bundle.steps),
            "version": int(bundle.version),
            "server_epoch": int(bundle.server_epoch),
        }
        with self._explaining(), self._client.pipeline() as transaction:
            transaction.hset(self._keys["bundles"], name, data)
            transaction.execute_command(*self._command("store", entry))
            return bool(transaction.execute()[-1])

    def wait_for_room(self, timeout_s: float) -> bool:
        return self._pop("passes", timeout_s) or not self.backlog().trajectories

    def take(self, demand: Demand, timeout_s: float) -> list[Parcel]:
        deadline = time.monotonic() + timeout_s
        while True:
            left_s = deadline - time.monotonic()
            asked = demand if left_s > 0 else demand._replace(least_steps=0)
            if entries := self._run("take", asked._asdict()):
                receipts, names = zip(*entries, strict=True)
                found = self._call("HMGET", self._keys["bundles"], *names)
                # A redelivered bundle is gone if its first worker has acknowledged it meanwhile.
                return [Parcel(r, data) for r, data in zip(receipts, found, strict=True) if data]
            if left_s <= 0:
                return []
            self._pop("bell", left_s)

    def renew(self, receipts: list[bytes]) -> None:
        self._run("renew", [receipt.decode() for receipt in receipts])

    def acknowledge(self, receipts: list[bytes]) -> None:
        self._run("acknowledge", [receipt.decode() for receipt in receipts])

    def backlog(self) -> Backlog:
        return BACKLOG.validate_json(self._run("backlog", {}))

    def clock_us(self) -> int:
        seconds, microseconds = self._call("TIME")
        return int(seconds) * 1_000_000 + int(microseconds)

    def close(self) -> None:
        self._is_closed = True
        self._client.close()

    def _pop(self, key: str, timeout_s: float) -> bool:
        timeout_s = min(max(timeout_s, _SHORTEST_WAIT_S), _LONGEST_WAIT_S)
        return bool(self._call("BLPOP", self._keys[key], timeout_s))

    def _run(self, operation: str, request: object) -> Any:
        return self._call(*self._command(operation, request))

    def _command(self, operation: str, request: object) -> tuple[Any, ...]:
        keys = len(self._keys), *self._keys.values()
        return "EVAL", _SCRIPT, *keys, operation, json.dumps(request), self._limits

    def _call(self, *command: Any) -> Any:
        with self._explaining():
            return self._client.execute_command(*command)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        if self._is_closed:  # The client would connect again.
            raise BufferUnreachableError(f"the connection to {self._url} is closed")
        with _explaining(self._url):
            yield


def why_no_answer(url: str) -> str | None:
    try:
        with _explaining(url), _client(url) as client, suppress(redis.BusyLoadingError):
            client.eval("return 1", 0)
    except BufferUnreachableError as error:
        return f"{error}; {_advice(url)}"
    return None


def _advice(url: str) -> str:
    parts = urlsplit(url)
    try:
        socket.create_connection((parts.hostname, parts.port or _PORT), _LONGEST_WAIT_S).close()
    except (OSError, UnicodeError):
        return "start Redis there, or correct buffer.url"
    if parts.scheme == "rediss":
        return "its port is open, so check the OLAF_TLS_ files, or write redis:// if it has no TLS"
    return "its port is open, so write rediss:// if it speaks TLS"


@contextmanager
def _explaining(url: str) -> Iterator[None]:
    try:
        yield
    except redis.AuthenticationError:
        raise InputError(f"{url} {_why_not_let_in()}") from None
    except redis.exceptions.NoPermissionError:
        raise InputError(
            f"{url} refuses this user; set OLAF_REDIS_USERNAME and OLAF_REDIS_PASSWORD "
            "to one that may run scripts on the keys olaf1:*"
        ) from None
    except _MAY_PASS as error:
        cause = _last_words(error)
        raise BufferUnreachableError(f"no buffer answers at {url} ({cause})") from None
    except redis.RedisError as error:
        raise RunError(
            f"{url} cannot be the buffer ({_last_words(error)}); "
            "it must be one Redis of 7 or later, or one Valkey"
        ) from None


def _why_not_let_in() -> str:
    if not os.environ.get("OLAF_REDIS_PASSWORD"):
        return "wants a password; set OLAF_REDIS_PASSWORD, and OLAF_REDIS_USERNAME for an ACL user"
    if os.environ.get("OLAF_REDIS_USERNAME"):
        return "does not take this OLAF_REDIS_USERNAME and OLAF_REDIS_PASSWORD; correct them"
    return (
        "does not take this OLAF_REDIS_PASSWORD; correct it, unset it if the server has none, "
        "or set OLAF_REDIS_USERNAME for an ACL user"
    )


def _last_words(error: Exception) -> str:
    """The client puts a failed transaction's command, bytes and all, before the cause."""
    return str(error).rpartition("caused error: ")[2][:200].rstrip(".")


def _client(url: str) -> Any:
    tls: dict[str, Any] = {"ssl_check_hostname": True} if url.startswith("rediss:") else {}
    if tls and (pems := tls_files()):
        options = "ssl_ca_certs", "ssl_certfile", "ssl_keyfile"
        tls |= dict(zip(options, map(str, pems), strict=True))
    return redis.Redis.from_url(
        url,
        username=os.environ.get("OLAF_REDIS_USERNAME") or None,
        password=os.environ.get("OLAF_REDIS_PASSWORD") or None,
        protocol=2,
        socket_timeout=_PATIENCE_S,
        socket_connect_timeout=_PATIENCE_S,
        retry=Retry(NoBackoff(), 0),  # A call that is repeated could store a bundle twice.
        **tls,
    )
