"""The parameter server's gRPC service, as its callers see it. Messages are plain bytes."""

import struct
from typing import NamedTuple

import grpc
from pydantic import TypeAdapter

from olaf_core.channels import open_channel, tls_hint
from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import RunError
from olaf_core.status import Member, ServerStatus
from olaf_core.teeth import LastTeeth, Teeth

SERVICE = "olaf.v1.ParameterServer"
ROSTER = TypeAdapter(list[Member])
SWITCH_COUNTERS = TypeAdapter(dict[str, dict[int, dict[str, int]]])
CATCH_UP_REQUEST = struct.Struct("!Q")
CATCH_UP_HEADER = struct.Struct("!IQ")

_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]


class ServerUnreachableError(RunError, ConnectionError):
    pass


class CatchUp(NamedTuple):
    server_epoch: int
    version: int
    patch: bytes


class ServerClient:
    def __init__(self, address: str) -> None:
        self._address = address
        self._channel = open_channel(address, _OPTIONS)

    def close(self) -> None:
        self._channel.close()

    def status(self) -> ServerStatus:
        return ServerStatus.model_validate_json(self._call("Status"))

    def teeth(self) -> tuple[Teeth, ...]:
        """Second 0 is now, or the end of a job that is done."""
        return LastTeeth.model_validate_json(self._call("Teeth")).teeth

    def roster(self) -> list[Member]:
        return ROSTER.validate_json(self._call("Roster"))

    def checkpoint(self) -> Checkpoint:
        return Checkpoint.from_bytes(self._call("Checkpoint", timeout_s=120))

    def catch_up(self, base_hash: int) -> CatchUp:
        """A patch to the newest version: from that base if the server still has it, else whole."""
        reply = self._call("CatchUp", CATCH_UP_REQUEST.pack(base_hash), timeout_s=120)
        server_epoch, version = CATCH_UP_HEADER.unpack_from(reply)
        return CatchUp(server_epoch, version, reply[CATCH_UP_HEADER.size :])

    def finish(self) -> None:
        """The server takes no more updates, and tells each worker that the job is done."""
        self._call("Finish")

    def is_finished(self) -> bool:
        """Far cheaper for the server than `status`."""
        return any(self._call("IsFinished"))

    def put_switch_counters(self, counters: dict[str, dict[int, dict[str, int]]]) -> None:
        self._call("PutSwitchCounters", SWITCH_COUNTERS.dump_json(counters))

    def switch_counters(self) -> dict[str, dict[int, dict[str, int]]]:
        """What was last put there, by switch and then by job."""
        return SWITCH_COUNTERS.validate_json(self._call("SwitchCounters"))

    def _call(self, method: str, request: bytes = b"", timeout_s: float = 5) -> bytes:
        call: grpc.UnaryUnaryMultiCallable[bytes, bytes]
        call = self._channel.unary_unary(f"/{SERVICE}/{method}")
        try:
            return call(request, timeout_s)
        except grpc.RpcError as error:
            hint = tls_hint(error.details())
            raise ServerUnreachableError(f"no server answers at {self._address}{hint}") from None
