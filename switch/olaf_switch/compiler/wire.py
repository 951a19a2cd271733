"""Moves fields between their cells and their big-endian, bit-packed form on the wire."""

from collections.abc import Iterator, Sequence

from llvmlite import ir

from olaf_switch.compiler import limbs, numbers
from olaf_switch.compiler.cells import Cell
from olaf_switch.compiler.numbers import Number
from olaf_switch.native.builder import Builder, Value, constant
from olaf_switch.native.libc import memcpy, memset
from olaf_switch.native.memory import round_up

Part = tuple[Number, int]
"""A value, and how many of its bits are wanted."""


def read_bits(builder: Builder, source: Value, offset_bits: int, width: int) -> Number:
    start, end = offset_bits // 8, round_up(offset_bits + width, 8) // 8
    raw = builder.read(builder.at(source, start), ir.IntType(8 * (end - start)))
    spare = constant(8 * end - offset_bits - width, raw.type.width)
    return numbers.of_value(
        builder, builder.resize(builder.lshr(_swap(builder, raw), spare), width)
    )


def concatenate(builder: Builder, parts: Sequence[Part], width: int) -> Value:
    """The parts as one integer of that width, the last part lowest."""
    joined, shift = constant(0, width), 0
    for value, part_width in reversed(parts):
        if part_width:
            piece = builder.resize(value.bits(part_width), width)
            joined = builder.or_(joined, builder.shl(piece, constant(shift, width)))
            shift += part_width
    return joined


def write_parts(builder: Builder, target: Value, parts: Sequence[Part]) -> None:
    """Pack them one after another, and fill the last byte with zeros."""
    padding = -sum(width for _, width in parts) % 8
    for run in _byte_runs([*parts, (numbers.literal(builder, 0), padding)]):
        width = sum(part_width for _, part_width in run)
        if len(run) == 1 and (count := limbs.count_for(width)):
            builder.write(target, limbs.reverse_bytes(builder, run[0][0].limbs(count)))
        else:
            builder.write(target, _swap(builder, concatenate(builder, run, width)))
        target = builder.at(target, width // 8)


def decode(builder: Builder, source: Value, cells: Sequence[Cell]) -> None:
    """A varbit among the cells takes as many bytes as its length already says."""
    offset_bits = 0
    for cell in cells:
        if cell.varbit_length is None:
            _decode_field(builder, source, offset_bits, cell)
            offset_bits += cell.spec.width
            continue
        whole, tail, length = _varbit_scratch(builder, cell)
        builder.call_c(memset, whole, 0, cell.spec.width // 8)
        builder.call_c(memcpy, tail, builder.at(source, offset_bits // 8), length)
        _decode_field(builder, whole, 0, cell)
        source = builder.at(source, length)


def encode(builder: Builder, target: Value, cells: Sequence[Cell]) -> None:
    pending: list[Part] = []
    for cell in cells:
        part = (cell.number(), cell.spec.width)
        if cell.varbit_length is None:
            pending.append(part)
            continue
        write_parts(builder, target, pending)
        target = builder.at(target, sum(width for _, width in pending) // 8)
        whole, tail, length = _varbit_scratch(builder, cell)
        write_parts(builder, whole, [part])
        builder.call_c(memcpy, target, tail, length)
        target, pending = builder.at(target, length), []
    write_parts(builder, target, pending)


def _decode_field(builder: Builder, source: Value, offset_bits: int, cell: Cell) -> None:
    width = cell.spec.width
    if cell.limb_count and offset_bits % 8 == 0:
        raw = builder.read(builder.at(source, offset_bits // 8), limbs.vector_type(cell.limb_count))
        builder.write(cell.pointer, limbs.reverse_bytes(builder, raw))
    elif width:
        value = read_bits(builder, source, offset_bits, width)
        cell.assign(numbers.wrap_signed(value, width) if cell.spec.signed else value)


def _varbit_scratch(builder: Builder, cell: Cell) -> tuple[Value, Value, Value]:
    """Room for the varbit at its widest, the part that its present bytes take, and their count."""
    size, length = cell.spec.width // 8, builder.read(cell.varbit_length)
    whole = builder.scratch(size)
    return whole, builder.at(whole, builder.sub(constant(size), length)), length


def _byte_runs(parts: Sequence[Part]) -> Iterator[list[Part]]:
    """The shortest runs of parts that each make whole bytes."""
    run: list[Part] = []
    for part in parts:
        run += [part] if part[1] else []
        if run and sum(width for _, width in run) % 8 == 0:
            yield run
            run = []


def _swap(builder: Builder, value: Value) -> Value:
    width = value.type.width
    if width == 8:
        return value
    even = round_up(width, 16)  # LLVM swaps only an even number of bytes.
    swapped = builder.bswap(builder.resize(value, even))
    return builder.resize(builder.lshr(swapped, constant(even - width, even)), width)
