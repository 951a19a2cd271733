"""Arbitration as a lock: a client is primary only while it writes, and others wait their turn."""

import asyncio
import random
import time
from contextlib import suppress
from typing import TypeAlias, cast

import grpc
from finsy.proto import U128, p4r, p4r_grpc, rpc_code

from olaf_core.program import DEVICE_ID

Call: TypeAlias = "grpc.aio.StreamStreamCall[p4r.StreamMessageRequest, p4r.StreamMessageResponse]"

# A primary that stays longer, such as an open shell, is outbid.
PATIENCE_S = 1.0
_RETRY_S = 0.05
_CLOSE_S = 1.0


class Stream:
    """One stream channel, under one election id. Raises EOFError once the switch has ended it."""

    def __init__(self, stub: p4r_grpc.P4RuntimeStub, election_id: int) -> None:
        self.election_id = election_id
        # finsy types its stubs for a blocking channel.
        self._call = cast(Call, stub.StreamChannel())  # type: ignore[call-arg]

    async def bid(self) -> p4r.MasterArbitrationUpdate | None:
        """The switch's verdict, or None if another client has this id."""
        update = p4r.MasterArbitrationUpdate(
            device_id=DEVICE_ID, election_id=U128.encode(self.election_id)
        )
        try:
            await self._send(p4r.StreamMessageRequest(arbitration=update))
            return (await self._receive("arbitration")).arbitration
        except grpc.aio.AioRpcError as error:
            if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
                raise
            return None

    async def packet_out(self, frame: bytes) -> None:
        await self._send(p4r.StreamMessageRequest(packet=p4r.PacketOut(payload=frame)))

    async def packet_in(self) -> bytes:
        return (await self._receive("packet")).packet.payload

    async def close(self) -> None:
        """Waits for the switch to let go, so that the next client finds no primary."""
        try:
            with suppress(grpc.aio.AioRpcError, EOFError, TimeoutError):
                async with asyncio.timeout(_CLOSE_S):
                    if not self._call.done():
                        await self._call.done_writing()
                        await self._receive("the end")
        finally:
            self._call.cancel()

    async def _send(self, request: p4r.StreamMessageRequest) -> None:
        # Writing to a broken stream hides the cause, which the next read gives.
        with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
            await self._call.write(request)

    async def _receive(self, kind: str) -> p4r.StreamMessageResponse:
        while isinstance(response := await self._call.read(), p4r.StreamMessageResponse):
            if response.WhichOneof("update") == kind:
                return response
        raise EOFError


async def win(stub: p4r_grpc.P4RuntimeStub, timeout_s: float) -> Stream:
    """Bids as low as will do, so that ids stay small and any other client can still take over."""
    election_id, patient_until_s = 1, time.monotonic() + PATIENCE_S
    async with asyncio.timeout(timeout_s):
        while True:
            stream = Stream(stub, election_id)
            verdict = await stream.bid()
            if verdict is not None and verdict.status.code == rpc_code.OK:
                return stream
            await stream.close()
            highest = election_id if verdict is None else U128.decode(verdict.election_id)
            if verdict is not None and verdict.status.code == rpc_code.NOT_FOUND:
                election_id = max(highest, election_id)  # There is no primary, but there was one.
            elif time.monotonic() > patient_until_s:
                election_id = highest + 1
            else:
                await asyncio.sleep(random.uniform(0, _RETRY_S))
