"""Compiles hashes and checksums: gathers their inputs into bytes, and runs the algorithm."""

from dataclasses import dataclass
from itertools import groupby

from olaf_switch.compiler import numbers, wire
from olaf_switch.compiler.cells import Cell
from olaf_switch.compiler.headers import header_named
from olaf_switch.compiler.scope import Scope
from olaf_switch.errors import UnsupportedError
from olaf_switch.native.builder import Value, constant
from olaf_switch.native.libc import memcpy
from olaf_switch.program import FieldSpec, Json
from olaf_switch.runtime.hashes import ALGORITHMS, append_bits
from olaf_switch.runtime.packet import BUFFER_BYTES, Packet


@dataclass(frozen=True)
class _Chunk:
    """Neighbouring inputs that are left out together if their header is invalid."""

    header: str | None
    cells: list[Cell]

    @property
    def most_bits(self) -> int:
        return sum(cell.spec.width for cell in self.cells)


def calculate(scope: Scope, calculation: Json) -> Value:
    """The hash, as a word."""
    algorithm = ALGORITHMS.get(calculation["algo"])
    if algorithm is None:
        raise UnsupportedError(f"the hash algorithm {calculation['algo']}")
    builder, chunks = scope.builder, _chunks(scope, calculation["input"])
    with_payload = any(item["type"] == "payload" for item in calculation["input"])
    room = sum(chunk.most_bits for chunk in chunks) // 8 + 2
    data = builder.scratch(room + with_payload * BUFFER_BYTES)
    position = builder.local(constant(0).type)
    builder.write(position, 0)
    for index, chunk in enumerate(chunks):
        is_aligned = all(earlier.most_bits % 8 == 0 for earlier in chunks[:index])
        is_valid = header_named(scope, chunk.header).is_valid() if chunk.header else constant(1, 1)
        with builder.if_then(is_valid):
            start = builder.read(position)
            (_append_bytes if is_aligned else _append_bits)(scope, data, start, chunk)
            builder.write(position, builder.add(start, _present_bits(scope, chunk)))
    length = builder.udiv(builder.add(builder.read(position), constant(7)), constant(8))
    if with_payload:
        payload = builder.get(scope.packet, Packet.payload)
        payload_length = builder.get(scope.packet, Packet.payload_length)
        builder.call_c(memcpy, builder.at(data, length), payload, payload_length)
        length = builder.add(length, payload_length)
    return scope.call(algorithm, data, length)


def _append_bytes(scope: Scope, data: Value, start_bits: Value, chunk: _Chunk) -> None:
    builder = scope.builder
    wire.encode(builder, builder.at(data, builder.udiv(start_bits, constant(8))), chunk.cells)


def _append_bits(scope: Scope, data: Value, start_bits: Value, chunk: _Chunk) -> None:
    encoded = scope.builder.scratch(chunk.most_bits // 8 + 1)
    wire.encode(scope.builder, encoded, chunk.cells)
    scope.call(append_bits, data, start_bits, encoded, _present_bits(scope, chunk))


def _present_bits(scope: Scope, chunk: _Chunk) -> Value:
    builder, length = scope.builder, chunk.cells[0].varbit_length
    if length is None:
        return constant(chunk.most_bits)
    return builder.mul(builder.read(length), constant(8))


def _chunks(scope: Scope, inputs: list[Json]) -> list[_Chunk]:
    """A varbit is a chunk by itself."""
    cells = [pair for item in inputs for pair in _cells(scope, item)]
    runs = groupby(enumerate(cells), lambda n: (n[1][0], n[0] if n[1][1].spec.is_varbit else None))
    return [_Chunk(header, [cell for _, (_, cell) in run]) for (header, _), run in runs]


def _cells(scope: Scope, item: Json) -> list[tuple[str | None, Cell]]:
    match item:
        case {"type": "field", "value": [header, field]}:
            return [(header, header_named(scope, header).cell(field))]
        case {"type": "header", "value": header}:
            return [(header, cell) for cell in header_named(scope, header).cells()]
        case {"type": "hexstr", "value": digits, "bitwidth": int(width)}:
            size = 8 * (width // 64 + 1)
            cell = Cell(scope.builder, scope.builder.scratch(size), FieldSpec("", width), size)
            cell.assign(numbers.literal(scope.builder, int(digits, 16)))
            return [(None, cell)]
        case {"type": "payload"}:
            return []
        case _:
            raise UnsupportedError(f"{item['type']} as the input of a hash")
