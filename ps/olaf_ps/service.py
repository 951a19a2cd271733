"""The server's gRPC side: status, roster, checkpoints, and weights for workers that fell behind."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock

import grpc

from olaf_core.channels import listen
from olaf_core.clock import now_us
from olaf_core.server_api import CATCH_UP_HEADER, CATCH_UP_REQUEST, ROSTER, SERVICE
from olaf_core.teeth import LastTeeth
from olaf_ps.server import ParameterServer


class Service:
    """Takes a snapshot under the packet loop's lock, and encodes it outside."""

    def __init__(self, server: ParameterServer, lock: Lock) -> None:
        self._server = server
        self._lock = lock
        self._switch_counters = b"{}"
        self._is_finished = False

    def status(self, _request: bytes) -> bytes:
        with self._lock:
            status = self._server.status(now_us())
        return status.model_dump_json().encode()

    def teeth(self, _request: bytes) -> bytes:
        with self._lock:
            teeth = self._server.teeth(now_us())
        return LastTeeth(teeth=teeth).model_dump_json().encode()

    def roster(self, _request: bytes) -> bytes:
        with self._lock:
            members = self._server.roster.listed()
        return ROSTER.dump_json(members)

    def checkpoint(self, _request: bytes) -> bytes:
        with self._lock:
            checkpoint = self._server.checkpoint()
        return checkpoint.to_bytes()

    def catch_up(self, request: bytes) -> bytes:
        newest, patch = self._server.trainer.history.catch_up(*CATCH_UP_REQUEST.unpack(request))
        return CATCH_UP_HEADER.pack(self._server.epoch, newest.number) + patch

    def finish(self, _request: bytes) -> bytes:
        with self._lock:
            self._server.finish(now_us())
        self._is_finished = True
        return b""

    def is_finished(self, _request: bytes) -> bytes:
        return bytes([self._is_finished])

    def put_switch_counters(self, request: bytes) -> bytes:
        self._switch_counters = request
        return b""

    def switch_counters(self, _request: bytes) -> bytes:
        return self._switch_counters


@contextmanager
def serving(service: Service, address: str) -> Iterator[None]:
    methods = {
        "Status": service.status,
        "Teeth": service.teeth,
        "Roster": service.roster,
        "Checkpoint": service.checkpoint,
        "CatchUp": service.catch_up,
        "Finish": service.finish,
        "IsFinished": service.is_finished,
        "PutSwitchCounters": service.put_switch_counters,
        "SwitchCounters": service.switch_counters,
    }
    handlers = {name: _handler(method) for name, method in methods.items()}
    rpc = grpc.server(
        ThreadPoolExecutor(4),
        [grpc.method_handlers_generic_handler(SERVICE, handlers)],
        options=[("grpc.so_reuseport", 0)],
    )
    listen(rpc, address)
    rpc.start()
    try:
        yield
    finally:
        rpc.stop(None).wait()


def _handler(method: Callable[[bytes], bytes]) -> "grpc.RpcMethodHandler[bytes, bytes]":
    return grpc.unary_unary_rpc_method_handler(lambda request, _context: method(request))
