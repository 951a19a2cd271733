"""Reads a register of a switch that runs in another process, by name, over P4Runtime."""

from collections.abc import Callable

import grpc
from finsy.proto import p4r, p4r_grpc

from olaf_switch.errors import NoProgramError, SwitchError
from olaf_switch.stf.names import resolve

_TIMEOUT_S = 30


def _plain_channel(address: str) -> grpc.Channel:
    return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])


def read_register(
    address: str,
    device_id: int,
    name: str,
    connect: Callable[[str], grpc.Channel] = _plain_channel,
) -> tuple[str, list[int]]:
    """The register's full name, and its elements. `name` may leave out its leading parts."""
    with connect(address) as channel:
        try:
            return _read(p4r_grpc.P4RuntimeStub(channel), device_id, name)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                raise SwitchError(f"no switch answers at {address}; check the address") from error
            cause = error.details() or error.code().name
            raise SwitchError(f"the switch at {address} cannot read {name}: {cause}") from error


def _read(stub: p4r_grpc.P4RuntimeStub, device_id: int, name: str) -> tuple[str, list[int]]:
    request = p4r.GetForwardingPipelineConfigRequest(
        device_id=device_id, response_type=p4r.GetForwardingPipelineConfigRequest.P4INFO_AND_COOKIE
    )
    config = stub.GetForwardingPipelineConfig(request, timeout=_TIMEOUT_S).config
    if not config.HasField("p4info"):
        raise NoProgramError("the switch has no P4Info; start it with --p4info, or install one")
    registers = {info.preamble.name: info for info in config.p4info.registers}
    info = registers[resolve("register", name, registers)]
    query = p4r.Entity(register_entry=p4r.RegisterEntry(register_id=info.preamble.id))
    replies = stub.Read(p4r.ReadRequest(device_id=device_id, entities=[query]), timeout=_TIMEOUT_S)
    signed = info.type_spec.bitstring.HasField("int")
    cells = (entity.register_entry.data.bitstring for reply in replies for entity in reply.entities)
    return info.preamble.name, [int.from_bytes(cell, signed=signed) for cell in cells]
