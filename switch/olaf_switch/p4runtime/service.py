"""The P4Runtime RPCs: who may call each one, and in what order the checks run."""

import logging
import queue
import threading
from collections.abc import Iterator

import grpc
from finsy.proto import p4r, p4r_grpc

from olaf_switch.errors import SwitchError, UnsupportedError
from olaf_switch.p4runtime.arbitration import Arbiter, Client
from olaf_switch.p4runtime.device import Device
from olaf_switch.p4runtime.errors import PermissionDeniedError, TooManyStreamsError, canonical_code
from olaf_switch.p4runtime.status import reporting

API_VERSION = "1.4.0"
MAX_STREAMS = 16
_MAX_WAITING_MESSAGES = 4096
_RESPONSE_BYTES = 1 << 20  # A client takes 4 MiB in one message by default.

_log = logging.getLogger(__name__)
_Outbox = queue.SimpleQueue[p4r.StreamMessageResponse | SwitchError | None]
_GetConfig = p4r.GetForwardingPipelineConfigRequest


class Service(p4r_grpc.P4RuntimeServicer):
    def __init__(self, device: Device, device_id: int) -> None:
        self._device = device
        self._arbiter = Arbiter(device_id)
        # One lock for both, so a deposed primary's write ends before its successor is told.
        self._lock = threading.Lock()
        self._stream_slots = threading.Semaphore(MAX_STREAMS)

    def Capabilities(  # noqa: N802
        self, request: p4r.CapabilitiesRequest, context: grpc.ServicerContext
    ) -> p4r.CapabilitiesResponse:
        return p4r.CapabilitiesResponse(p4runtime_api_version=API_VERSION)

    def SetForwardingPipelineConfig(  # noqa: N802
        self, request: p4r.SetForwardingPipelineConfigRequest, context: grpc.ServicerContext
    ) -> p4r.SetForwardingPipelineConfigResponse:
        with reporting(context), self._lock:
            self._arbiter.check_primary(request)
            config = request.config if request.HasField("config") else None
            self._device.configure(request.action, config)
        return p4r.SetForwardingPipelineConfigResponse()

    def GetForwardingPipelineConfig(  # noqa: N802
        self, request: p4r.GetForwardingPipelineConfigRequest, context: grpc.ServicerContext
    ) -> p4r.GetForwardingPipelineConfigResponse:
        with reporting(context), self._lock:
            self._arbiter.check_device(request.device_id)
            response = p4r.GetForwardingPipelineConfigResponse(config=self._device.config)
        if response.HasField("config"):
            if request.response_type not in (_GetConfig.ALL, _GetConfig.P4INFO_AND_COOKIE):
                response.config.ClearField("p4info")
            if request.response_type not in (_GetConfig.ALL, _GetConfig.DEVICE_CONFIG_AND_COOKIE):
                response.config.ClearField("p4_device_config")
        return response

    def Write(  # noqa: N802
        self, request: p4r.WriteRequest, context: grpc.ServicerContext
    ) -> p4r.WriteResponse:
        with reporting(context), self._lock:
            self._arbiter.check_primary(request)
            if request.atomicity != request.CONTINUE_ON_ERROR:
                raise UnsupportedError("any atomicity but CONTINUE_ON_ERROR")
            self._device.write(request.updates)
        return p4r.WriteResponse()

    def Read(  # noqa: N802
        self, request: p4r.ReadRequest, context: grpc.ServicerContext
    ) -> Iterator[p4r.ReadResponse]:
        with reporting(context):
            found: list[p4r.Entity] = []
            try:
                with self._lock:
                    self._arbiter.check_device(request.device_id)
                    if request.role:
                        raise UnsupportedError("roles other than the default one")
                    self._device.read_into(found, request.entities)
            finally:  # The good queries of a batch are answered before the bad ones are reported.
                yield from _responses(found)

    def StreamChannel(  # noqa: N802
        self, request_iterator: Iterator[p4r.StreamMessageRequest], context: grpc.ServicerContext
    ) -> Iterator[p4r.StreamMessageResponse]:
        with reporting(context):
            # Each stream holds a server thread, and some must stay free for reads and writes.
            if not self._stream_slots.acquire(blocking=False):
                raise TooManyStreamsError(f"{MAX_STREAMS} streams are open already")
            outbox = _Outbox()
            listener = threading.Thread(
                target=self._listen, args=(request_iterator, outbox), name="p4runtime-stream"
            )
            listener.daemon = True
            listener.start()
            while (message := outbox.get()) is not None:
                if isinstance(message, SwitchError):
                    raise message
                yield message

    def packet_in(self, frame: bytes) -> None:
        """Pass a frame from the CPU port to the primary. Takes no lock: packets must not wait."""
        primary = self._arbiter.primary
        if primary is not None and (packet := self._device.packet_in_of(frame)) is not None:
            primary.send(p4r.StreamMessageResponse(packet=packet))

    def _listen(self, requests: Iterator[p4r.StreamMessageRequest], outbox: _Outbox) -> None:
        def send(message: p4r.StreamMessageResponse) -> None:
            if message.HasField("arbitration") or outbox.qsize() < _MAX_WAITING_MESSAGES:
                outbox.put(message)

        client, ending = Client(send), None
        try:
            for request in requests:
                with self._lock:
                    self._handle(client, request)
        except SwitchError as error:
            ending = error
        except grpc.RpcError:
            _log.debug("a controller's stream was cut")
        finally:
            with self._lock:
                self._arbiter.leave(client)
            self._stream_slots.release()
            outbox.put(ending)

    def _handle(self, client: Client, request: p4r.StreamMessageRequest) -> None:
        """A bad bid ends the stream. Any other bad message is only reported."""
        kind = request.WhichOneof("update")
        if kind == "arbitration":
            self._arbiter.bid(client, request.arbitration)
            return
        try:
            if kind != "packet":
                raise UnsupportedError(f"stream messages of kind {kind}")
            if client is not self._arbiter.primary:
                raise PermissionDeniedError("only the primary may send packets")
            self._device.packet_out(request.packet)
        except SwitchError as error:
            client.send(p4r.StreamMessageResponse(error=_stream_error(request, error)))


def _stream_error(request: p4r.StreamMessageRequest, error: SwitchError) -> p4r.StreamError:
    report = p4r.StreamError(canonical_code=canonical_code(error), message=str(error))
    if request.HasField("packet"):
        report.packet_out.packet_out.CopyFrom(request.packet)
    elif request.HasField("digest_ack"):
        report.digest_list_ack.digest_list_ack.CopyFrom(request.digest_ack)
    else:
        report.other.other.CopyFrom(request.other)
    return report


def _responses(entities: list[p4r.Entity]) -> Iterator[p4r.ReadResponse]:
    start = size_bytes = 0
    for end, entity in enumerate(entities, start=1):
        size_bytes += entity.ByteSize()
        if size_bytes >= _RESPONSE_BYTES or end == len(entities):
            yield p4r.ReadResponse(entities=entities[start:end])
            start, size_bytes = end, 0
