"""P4Runtime calls to one switch, with its faults sorted into those of `errors`.

finsy gives the schema and the entities. Its `Switch` is not used: that cancels its caller or fails
an assertion when the channel drops, and stays primary for as long as it is connected.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Self, TypeVar

import grpc
from finsy.p4client import P4RpcStatus
from finsy.proto import U128, p4r, p4r_grpc

from olaf_controller.election import Stream, win
from olaf_controller.entries import Entry
from olaf_controller.errors import (
    NoProgramError,
    NotPrimaryError,
    RefusedError,
    SwitchUnreachableError,
    TlsMismatchError,
)
from olaf_controller.schema import decode, describe, encode, schema_of
from olaf_core.channels import open_async_channel, tls_hint
from olaf_core.program import DEVICE_ID, Program

CHANNEL_OPTIONS = [
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),  # Or a new channel inherits an old one's backoff.
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_metadata_size", 1 << 20),  # A batch's errors come back as metadata.
]
_TIMEOUT_S = 15
_LOAD_TIMEOUT_S = 180  # The embedded switch compiles a program that it has not seen.
_BATCH = 1000
_TAKEOVERS_BORNE = 4
_FAILURES_NAMED = 8
_LOST = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
_T = TypeVar("_T")


class Connection:
    """Use with `async with`. Reading disturbs no one; anything else needs a `turn`."""

    def __init__(self, address: str, program: Program) -> None:
        self.address = address
        self.program = program
        self.schema = schema_of(program)
        self._channel = open_async_channel(address, CHANNEL_OPTIONS)
        self._stub = p4r_grpc.P4RuntimeStub(self._channel)
        self._election_id = U128.encode(0)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._channel.close()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[Stream]:
        """Makes this client the primary until the block ends, or another takes over."""
        with self._sorted_faults("arbitration"):
            stream = await win(self._stub, _TIMEOUT_S)
            self._election_id = U128.encode(stream.election_id)
            try:
                yield stream
            finally:
                await stream.close()

    async def as_primary(self, act: Callable[[], Awaitable[_T]]) -> _T:
        """Acts in a turn, and starts over if another client takes the switch meanwhile."""
        for attempt in range(_TAKEOVERS_BORNE):
            with suppress(NotPrimaryError):
                async with self.turn():
                    return await act()
            await asyncio.sleep(0.1 * 2**attempt)
        async with self.turn():
            return await act()

    async def runs_program(self) -> bool:
        request = p4r.GetForwardingPipelineConfigRequest(
            device_id=DEVICE_ID, response_type=p4r.GetForwardingPipelineConfigRequest.COOKIE_ONLY
        )
        try:
            with self._sorted_faults("a read"):
                reply = await self._stub.GetForwardingPipelineConfig(request, timeout=_TIMEOUT_S)
        except NoProgramError:
            return False
        return bool(reply.config.cookie.cookie == self.schema.p4cookie)

    async def load_program(self) -> bool:
        """False if the switch already runs it. Loading empties the tables and the queue."""
        if await self.runs_program():
            return False
        request = p4r.SetForwardingPipelineConfigRequest(
            device_id=DEVICE_ID,
            election_id=self._election_id,
            action=p4r.SetForwardingPipelineConfigRequest.VERIFY_AND_COMMIT,
            config=self.schema.get_pipeline_config(),
        )
        with self._sorted_faults("the program"):
            await self._stub.SetForwardingPipelineConfig(request, timeout=_LOAD_TIMEOUT_S)
        return True

    async def read(self, patterns: Iterable[Entry]) -> list[Entry]:
        wanted = [encode(pattern, self.schema) for pattern in patterns]
        return decode(await self._read(wanted), self.schema)

    async def read_metadata(self) -> set[bytes]:
        """Of all tables' entries. Nothing is decoded, so the switch may run any program."""
        entities = await self._read([p4r.Entity(table_entry=p4r.TableEntry())])
        return {entity.table_entry.metadata for entity in entities}

    async def _read(self, wanted: list[p4r.Entity]) -> list[p4r.Entity]:
        with self._sorted_faults("a read"):
            call = self._stub.Read(
                p4r.ReadRequest(device_id=DEVICE_ID, entities=wanted), timeout=_TIMEOUT_S
            )
            return [entity async for reply in call for entity in reply.entities]

    async def write(self, updates: Sequence[p4r.Update]) -> None:
        """Tries every update, and then names those that failed."""
        failures: list[str] = []
        for first in range(0, len(updates), _BATCH):
            with self._sorted_faults("a write"):
                failures += await self._write_batch(updates[first : first + _BATCH])
        if failures:
            unnamed = len(failures) - _FAILURES_NAMED
            raise RefusedError(
                f"the switch at {self.address} refused {len(failures)} of {len(updates)} updates: "
                + "; ".join(failures[:_FAILURES_NAMED] + [f"and {unnamed} more"] * (unnamed > 0))
            )

    async def _write_batch(self, updates: Sequence[p4r.Update]) -> list[str]:
        request = p4r.WriteRequest(
            device_id=DEVICE_ID, election_id=self._election_id, updates=updates
        )
        try:
            await self._stub.Write(request, timeout=_TIMEOUT_S)
        except grpc.aio.AioRpcError as error:
            if not (details := P4RpcStatus.from_rpc_error(error).details):
                raise
            return [
                f"{describe(updates[at], self.schema)}: {why.message or why.canonical_code.name}"
                for at, why in details.items()
            ]
        return []

    @contextmanager
    def _sorted_faults(self, subject: str) -> Iterator[None]:
        switch = f"the switch at {self.address}"
        try:
            yield
        except (TimeoutError, EOFError):
            raise SwitchUnreachableError(f"{switch} stopped answering") from None
        except grpc.aio.AioRpcError as error:
            if error.code() in _LOST:
                hint = tls_hint(error.details())
                fault = TlsMismatchError if hint else SwitchUnreachableError
                raise fault(f"no switch answers at {self.address}{hint}") from None
            if error.code() == grpc.StatusCode.FAILED_PRECONDITION:
                raise NoProgramError(f"{switch} has no program") from None
            if error.code() == grpc.StatusCode.PERMISSION_DENIED:
                raise NotPrimaryError(f"another client took over {switch}; try again") from None
            why = error.details() or error.code().name
            raise RefusedError(f"{switch} refused {subject}: {why}") from None
