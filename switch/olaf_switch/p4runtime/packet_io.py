"""Packets to and from the controller: metadata on the stream, a header on the CPU port."""

from collections.abc import Sequence

from finsy.proto import p4i, p4r

from olaf_switch.errors import InvalidArgumentError
from olaf_switch.p4runtime import bytestrings
from olaf_switch.p4runtime.schema import Schema


def frame_of(packet: p4r.PacketOut, schema: Schema) -> bytes:
    """The payload behind the program's `packet_out` header."""
    fields = _header_fields(schema, "packet_out")
    if sorted(item.metadata_id for item in packet.metadata) != sorted(f.id for f in fields):
        wanted = ", ".join(f"{field.name} (id {field.id})" for field in fields) or "none"
        raise InvalidArgumentError(f"a packet-out takes exactly this metadata: {wanted}")
    values = {item.metadata_id: item.value for item in packet.metadata}
    header = 0
    for field in fields:
        value = bytestrings.decode(values[field.id], field.bitwidth, f"metadata {field.name}")
        header = header << field.bitwidth | value
    size_bytes, padding_bits = _header_size(fields)
    return (header << padding_bits).to_bytes(size_bytes) + packet.payload


def packet_in_of(frame: bytes, schema: Schema) -> p4r.PacketIn | None:
    """Split off the program's `packet_in` header. None if the frame is too short to have one."""
    fields = _header_fields(schema, "packet_in")
    size_bytes, _ = _header_size(fields)
    if len(frame) < size_bytes:
        return None
    packet = p4r.PacketIn(payload=frame[size_bytes:])
    header, bits_left = int.from_bytes(frame[:size_bytes]), 8 * size_bytes
    for field in fields:
        bits_left -= field.bitwidth
        value, header = divmod(header, 1 << bits_left)
        packet.metadata.add(metadata_id=field.id, value=bytestrings.encode(value))
    return packet


def _header_fields(schema: Schema, name: str) -> Sequence[p4i.ControllerPacketMetadata.Metadata]:
    header = schema.controller_headers.get(name)
    return header.metadata if header else ()


def _header_size(fields: Sequence[p4i.ControllerPacketMetadata.Metadata]) -> tuple[int, int]:
    """Whole bytes, and the bits of padding in the last one."""
    width_bits = sum(field.bitwidth for field in fields)
    return (width_bits + 7) // 8, -width_bits % 8
