"""A role's HTTP endpoint."""

import socketserver
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from threading import Thread

from prometheus_client import CollectorRegistry, Gauge, MetricsHandler, ProcessCollector

from olaf_core import health
from olaf_core.errors import InputError
from olaf_core.sites import HIGHEST_PORT

_STOP_POLL_S = 0.1


class _Handler(MetricsHandler):
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):  # A probe that has given up.
            super().handle()

    def do_GET(self) -> None:  # noqa: N802
        match self.path.partition("?")[0]:
            case "/metrics":
                super().do_GET()
            case "/healthz":
                self._verdict(health.faults())
            case "/readyz":
                self._verdict(health.faults() or health.wants())
            case _:
                self._answer(HTTPStatus.NOT_FOUND, "ask for /metrics, /healthz or /readyz")

    def _verdict(self, reasons: list[str]) -> None:
        status = HTTPStatus.SERVICE_UNAVAILABLE if reasons else HTTPStatus.OK
        self._answer(status, "\n".join(reasons) or "ok")

    def _answer(self, status: HTTPStatus, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"{text}\n".encode())


class _Server(socketserver.ThreadingTCPServer):
    """Unlike `HTTPServer`, it does not wait for a reverse lookup of its own address."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128  # Probes pile up while an env holds the GIL.


def role_registry(role: str) -> CollectorRegistry:
    """With what every role reports."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for name, meaning, read in (
        ("olaf_alive", "Whether /healthz passes.", lambda: not health.faults()),
        ("olaf_ready", "Whether /readyz passes.", lambda: not (health.faults() or health.wants())),
    ):
        Gauge(name, meaning, ["role"], registry=registry).labels(role).set_function(read)
    return registry


@contextmanager
def serving(address: str, registry: CollectorRegistry) -> Iterator[tuple[str, int]]:
    """Yields the address that it has bound."""
    try:
        server = _Server(parse_address(address), _Handler.factory(registry))
    except OSError as error:
        raise InputError(
            f"--metrics: cannot listen on TCP {address}: {error.strerror}; "
            "use an address of this machine and a free port, or port 0 for any"
        ) from None
    with server:
        Thread(target=server.serve_forever, args=[_STOP_POLL_S], daemon=True).start()
        try:
            yield server.socket.getsockname()
        finally:
            server.shutdown()


def parse_address(text: str) -> tuple[str, int]:
    """A port alone is one on loopback."""
    host, _, port = text.strip().rpartition(":")
    is_port = port.isascii() and port.isdecimal() and len(port) <= 5 and int(port) <= HIGHEST_PORT
    if not is_port or not host.isascii() or ":" in host:
        raise InputError(f"--metrics: '{text}' is not an IPv4 host and a port, like 0.0.0.0:9464")
    return host or "127.0.0.1", int(port)
