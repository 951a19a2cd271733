"""The in-memory buffer's gRPC service, as its callers see it. Messages are plain bytes."""

import struct

import grpc

from olaf_core.channels import open_channel, tls_hint
from olaf_core.errors import RunError
from olaf_workers.experience.backend import BACKLOG, Backlog, BufferUnreachableError, Demand, Parcel
from olaf_workers.experience.bundle import MAX_BYTES, Bundle

SERVICE = "olaf.v1.Buffer"
RUN_KEY = "olaf-run"
RECEIPT_BYTES = 8
WAIT_REQUEST = struct.Struct("!d")
TAKE_REQUEST = struct.Struct("!QQIId")
PARCEL_HEADER = struct.Struct(f"!{RECEIPT_BYTES}sQ")

_QUICK_S = 5.0
_BULK_S = 30.0
_REFUSALS = (
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.UNAUTHENTICATED,
)
_OPTIONS = [
    ("grpc.max_receive_message_length", 3 * MAX_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]


class RemoteBackend:
    def __init__(self, address: str, run_name: str) -> None:
        self._address = address
        self._metadata = ((RUN_KEY, run_name),)
        self._channel = open_channel(address, _OPTIONS)
        self._methods: dict[str, grpc.UnaryUnaryMultiCallable[bytes, bytes]] = {}

    def store(self, bundle: Bundle, data: bytes) -> bool:
        return any(self._call("Store", data, _BULK_S))

    def wait_for_room(self, timeout_s: float) -> bool:
        return any(self._call("WaitForRoom", WAIT_REQUEST.pack(timeout_s), timeout_s + _QUICK_S))

    def take(self, demand: Demand, timeout_s: float) -> list[Parcel]:
        reply = self._call("Take", TAKE_REQUEST.pack(*demand, timeout_s), timeout_s + _BULK_S)
        parcels, end = [], 0
        while end + PARCEL_HEADER.size <= len(reply):
            receipt, size = PARCEL_HEADER.unpack_from(reply, end)
            end += PARCEL_HEADER.size + size
            parcels.append(Parcel(receipt, reply[end - size : end]))
        return parcels

    def renew(self, receipts: list[bytes]) -> None:
        self._call("Renew", b"".join(receipts), _QUICK_S)

    def acknowledge(self, receipts: list[bytes]) -> None:
        self._call("Acknowledge", b"".join(receipts), _QUICK_S)

    def backlog(self) -> Backlog:
        return BACKLOG.validate_json(self._call("Backlog", b"", _QUICK_S))

    def clock_us(self) -> int:
        return int.from_bytes(self._call("Clock", b"", _QUICK_S), signed=True)

    def close(self) -> None:
        self._channel.close()

    def _call(self, method: str, request: bytes, timeout_s: float) -> bytes:
        if method not in self._methods:
            self._methods[method] = self._channel.unary_unary(f"/{SERVICE}/{method}")
        try:
            return self._methods[method](request, timeout_s, self._metadata)
        except grpc.RpcError as error:
            if error.code() in _REFUSALS:
                raise RunError(f"the buffer at {self._address} says: {error.details()}") from None
            hint = tls_hint(error.details())
            raise BufferUnreachableError(f"no buffer answers at {self._address}{hint}") from None
