"""Opens the gRPC channels and ports of every role, with mutual TLS if the environment has keys."""

import logging
import os
from collections.abc import Sequence

import grpc

from olaf_core.credentials import tls_files
from olaf_core.errors import InputError

# Roles move from host to host, so a certificate names the deployment and not an address.
CERTIFIED_NAME = "olaf"
Options = Sequence[tuple[str, int | str]]

_DIRECT = ("grpc.enable_http_proxy", 0)
_BY_NAME = ("grpc.ssl_target_name_override", CERTIFIED_NAME)
log = logging.getLogger(__name__)

# gRPC reads this when it first opens anything. It would log every failed handshake and every stop.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")


def open_channel(address: str, options: Options = ()) -> grpc.Channel:
    if credentials := _client_credentials():
        return grpc.secure_channel(address, credentials, [*options, _DIRECT, _BY_NAME])
    return grpc.insecure_channel(address, [*options, _DIRECT])


def open_async_channel(address: str, options: Options = ()) -> grpc.aio.Channel:
    if credentials := _client_credentials():
        return grpc.aio.secure_channel(address, credentials, [*options, _DIRECT, _BY_NAME])
    return grpc.aio.insecure_channel(address, [*options, _DIRECT])


def listen(server: grpc.Server, address: str) -> None:
    credentials = server_credentials(address)
    try:
        if credentials:
            server.add_secure_port(address, credentials)
        else:
            server.add_insecure_port(address)
    except RuntimeError:
        raise InputError(f"cannot listen on TCP {address}; is another server there?") from None


def server_credentials(address: str) -> grpc.ServerCredentials | None:
    """They let in only those whom the deployment's authority has certified."""
    if files := tls_files():
        pair = files.key.read_bytes(), files.certificate.read_bytes()
        return grpc.ssl_server_credentials([pair], files.authority.read_bytes(), True)
    if address.rpartition(":")[0].partition(".")[0] not in ("", "127", "localhost", "[::1]"):
        log.warning("anyone who reaches TCP %s may call it; docs/security.md sets up TLS", address)
    return None


def tls_hint(details: str | None) -> str:
    """What to add to the message about a call that found its port open, but was not let in."""
    signs = ("handshake", "ssl", "tls", "peer name", "socket closed", "reset by peer")
    if "failed to connect" in (said := (details or "").lower()) and any(s in said for s in signs):
        return "; its port is open, so check that both ends have the same OLAF_TLS_ settings"
    return ""


def _client_credentials() -> grpc.ChannelCredentials | None:
    if (files := tls_files()) is None:
        return None
    return grpc.ssl_channel_credentials(
        files.authority.read_bytes(), files.key.read_bytes(), files.certificate.read_bytes()
    )
