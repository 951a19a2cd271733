"""Serves the in-memory buffer over gRPC."""

import struct
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from olaf_core.channels import listen
from olaf_core.experiment.job import MAX_GENERATORS, MAX_WORKERS
from olaf_workers.experience import remote
from olaf_workers.experience.backend import BACKLOG, Demand
from olaf_workers.experience.bundle import MAX_BYTES, Bundle, BundleError
from olaf_workers.experience.memory import MemoryBackend

_LONGEST_WAIT_S = 60.0
_THREADS = MAX_GENERATORS + 3 * MAX_WORKERS  # One for each call that waits, made when needed.


class _Service:
    def __init__(self, backend: MemoryBackend) -> None:
        self._backend = backend

    def store(self, request: bytes) -> bytes:
        return bytes([self._backend.store(Bundle.decode(request), request)])

    def wait_for_room(self, request: bytes) -> bytes:
        [timeout_s] = remote.WAIT_REQUEST.unpack(request)
        return bytes([self._backend.wait_for_room(min(_LONGEST_WAIT_S, timeout_s))])

    def take(self, request: bytes) -> bytes:
        *demand, timeout_s = remote.TAKE_REQUEST.unpack(request)
        parts: list[bytes] = []
        for receipt, data in self._backend.take(Demand(*demand), min(_LONGEST_WAIT_S, timeout_s)):
            parts += remote.PARCEL_HEADER.pack(receipt, len(data)), data
        return b"".join(parts)

    def renew(self, request: bytes) -> bytes:
        self._backend.renew(_receipts(request))
        return b""

    def acknowledge(self, request: bytes) -> bytes:
        self._backend.acknowledge(_receipts(request))
        return b""

    def backlog(self, _request: bytes) -> bytes:
        return BACKLOG.dump_json(self._backend.backlog())

    def clock(self, _request: bytes) -> bytes:
        return self._backend.clock_us().to_bytes(8, signed=True)


def _receipts(request: bytes) -> list[bytes]:
    size = remote.RECEIPT_BYTES
    return [request[at : at + size] for at in range(0, len(request), size)]


@contextmanager
def serving(backend: MemoryBackend, address: str, run_name: str) -> Iterator[None]:
    service = _Service(backend)
    methods = {
        "Store": service.store,
        "WaitForRoom": service.wait_for_room,
        "Take": service.take,
        "Renew": service.renew,
        "Acknowledge": service.acknowledge,
        "Backlog": service.backlog,
        "Clock": service.clock,
    }
    handlers = {name: _handler(method, run_name) for name, method in methods.items()}
    rpc = grpc.server(
        ThreadPoolExecutor(_THREADS),
        [grpc.method_handlers_generic_handler(remote.SERVICE, handlers)],
        options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_BYTES)],
    )
    listen(rpc, address)
    rpc.start()
    try:
        yield
    finally:
        stopped = rpc.stop(None)
        backend.close()
        stopped.wait()


def _handler(
    method: Callable[[bytes], bytes], run_name: str
) -> "grpc.RpcMethodHandler[bytes, bytes]":
    def handle(request: bytes, context: grpc.ServicerContext) -> bytes:
        if (remote.RUN_KEY, run_name) not in context.invocation_metadata():
            context.abort(
                grpc.StatusCode.FAILED_PRECONDITION,
                "it serves another run or job; give every role the same plan",
            )
        try:
            return method(request)
        except (BundleError, struct.error) as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))

    return grpc.unary_unary_rpc_method_handler(handle)
