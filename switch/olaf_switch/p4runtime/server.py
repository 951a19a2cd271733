"""Serves P4Runtime for one switch on a TCP port."""

import errno
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import grpc
from finsy.proto import p4r_grpc

from olaf_switch.p4runtime.device import Device
from olaf_switch.p4runtime.errors import ListenError
from olaf_switch.p4runtime.service import MAX_STREAMS, Service
from olaf_switch.switch import Switch

_LOOPBACK = "127.0.0.1"
_OPTIONS = (
    ("grpc.so_reuseport", 0),  # Or two switches could share a port, each getting some calls.
    ("grpc.max_receive_message_length", 256 << 20),  # A program comes in one message.
)


class P4RuntimeServer:
    """Takes its port when it is made, and answers within a `with` block.

    `address` is HOST:PORT, or a bare PORT for loopback; port 0 picks a free one. Without
    `credentials` there is no TLS, and whoever can reach the address controls the switch.
    """

    def __init__(
        self,
        switch: Switch,
        address: str = "127.0.0.1:0",
        device_id: int = 1,
        *,
        credentials: grpc.ServerCredentials | None = None,
    ) -> None:
        self.device = Device(switch)
        self._switch = switch
        self._service = Service(self.device, device_id)
        self._threads = ThreadPoolExecutor(MAX_STREAMS + 8, thread_name_prefix="p4runtime")
        self._server = grpc.server(self._threads, options=_OPTIONS)
        p4r_grpc.add_P4RuntimeServicer_to_server(self._service, self._server)
        host, port = _bindable(address)
        try:
            if credentials:
                self.port = self._server.add_secure_port(f"{host}:{port}", credentials)
            else:
                self.port = self._server.add_insecure_port(f"{host}:{port}")
        except RuntimeError as error:
            raise ListenError(f"cannot serve P4Runtime on {address}: the port is taken") from error
        self.address = f"{host}:{self.port}"

    def __enter__(self) -> Self:
        self._switch.on_packet_in = self._service.packet_in
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._switch.on_packet_in = None
        self._server.stop(grace=None).wait()
        self._threads.shutdown()


def _bindable(address: str) -> tuple[str, int]:
    """Try the address first, since gRPC does not say why a bind failed.

    The host comes back as one numeric address. Given a name with two, gRPC is content to get
    either, and would share the port with whoever has the other.
    """
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 0xFFFF:
        raise ListenError(f"{address!r} is not an address; write it as {_LOOPBACK}:9559")
    is_ipv6 = ":" in host
    try:
        with socket.socket(socket.AF_INET6 if is_ipv6 else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host.strip("[]") or _LOOPBACK, int(port)))
            numeric = probe.getsockname()[0]
    except OSError as error:
        taken = error.errno == errno.EADDRINUSE
        cause = "the port is taken; stop what listens there, or pick another" if taken else error
        raise ListenError(f"cannot serve P4Runtime on {address}: {cause}") from error
    return f"[{numeric}]" if is_ipv6 else numeric, int(port)
