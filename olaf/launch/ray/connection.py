"""Joins a Ray cluster, or starts a private one that stays on loopback and calls nobody."""

import logging
import secrets
import signal
import socket
import tempfile
import textwrap
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import ray
from ray._private import ray_constants, worker
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from olaf.launch.environment import setting
from olaf_core.errors import InputError, RunError

_CONNECT_S = 5
_GIST_CHARACTERS = 160
_LEAST_OBJECT_STORE_BYTES = 80 * 2**20
_PRIVATE_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this means loopback only.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # Roles see the machine's GPUs, as local ones do.
    "RAY_enable_metrics_collection": "0",
}


def join_cluster(address: str, stack: ExitStack) -> None:
    if address != "auto":
        _check_reachable(address)
    try:
        _connect(stack, address=address)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(
            f"cannot join Ray at {address}: {_gist(error)}; run this on one of its nodes, with its "
            "versions of Ray and Python, and with its RAY_AUTH_ variables"
        ) from None


def start_private(stack: ExitStack) -> None:
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="olaf-"))
    # With a token of its own, Ray lets no other user in, and writes none to the home folder.
    stack.enter_context(setting(_PRIVATE_ENVIRONMENT | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}))
    AuthenticationTokenLoader.instance().reset_cache()
    stack.callback(AuthenticationTokenLoader.instance().reset_cache)
    try:
        with without_usage_reports():
            _connect(
                stack,
                address="local",
                include_dashboard=False,
                num_gpus=0,
                resources={"TPU": 0},  # Looking for one asks a cloud's metadata server.
                object_store_memory=_LEAST_OBJECT_STORE_BYTES,
                _node_ip_address="127.0.0.1",
                _temp_dir=folder,
            )
    except InputError:
        raise
    except Exception as error:  # Ray raises that very class when its start times out.
        raise RunError(
            f"Ray did not start: {_gist(error)}; it gives itself 30 s, so try again when this "
            "machine is less busy, or leave --launcher out"
        ) from None


@contextmanager
def without_usage_reports() -> Iterator[None]:
    """With no dashboard, a head's API server only gathers usage statistics. Even when those are
    turned off, it asks three clouds' metadata addresses where it runs, so it is not started."""
    with _replacing(Node, "start_api_server", lambda *_, **__: None):
        yield


def _connect(stack: ExitStack, **options: Any) -> None:
    if ray.is_initialized():
        raise InputError("this process already uses Ray; call ray.shutdown() before it trains")
    # Whatever `log_to_driver` says, Ray prints a node's death on stdout, which `--json` needs.
    stack.enter_context(_replacing(worker, "_worker_logs_enabled", False))
    stack.callback(ray.shutdown, wait_for_processes=True)
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        # Otherwise Ray swaps a loopback address for the one that routes to a public DNS server.
        with _replacing(ray_constants, "ENABLE_RAY_CLUSTER", False):
            ray.init(**options, log_to_driver=False, logging_level=logging.ERROR)
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)


def _check_reachable(address: str) -> None:
    """Ray would try for minutes."""
    host, _, port = address.rpartition(":")
    if "/" in host or "@" in host or not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError("give the address of Ray's head as HOST:PORT, such as 10.0.0.1:6379")
    try:
        with socket.create_connection((host, int(port)), _CONNECT_S) as connection:
            is_redis = _is_redis(connection)
    except (OSError, UnicodeError):
        raise InputError(f"no Ray answers at {address}; is its head up?") from None
    if is_redis:
        raise InputError(f"{address} is Redis, not Ray; give the address that `ray start` printed")


def _is_redis(connection: socket.socket) -> bool:
    """Both take port 6379 by default. Redis answers with a status or an error, and gRPC not."""
    with suppress(OSError):
        connection.sendall(b"PING\r\n")
        return connection.recv(1) in (b"+", b"-")
    return False


def _gist(error: Exception) -> str:
    """Its first sentence."""
    sentence = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".:")
    return textwrap.shorten(sentence, _GIST_CHARACTERS)


@contextmanager
def _replacing(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
