"""Starts to fetch wide register elements from memory as soon as their index is known.

A program often reads an index from one register, and much later uses it in others that are too
large for the processor's caches.
"""

from llvmlite import ir

from olaf_switch.compiler.numbers import Number
from olaf_switch.compiler.scope import Scope
from olaf_switch.compiler.state import CACHE_LINE_BYTES, storage_bytes
from olaf_switch.native.builder import POINTER, Value, constant
from olaf_switch.program import ArraySpec, Json

_LARGE_ARRAY_BYTES = 1 << 20
_MOST_LINES_PER_ELEMENT = 8
_INDEX_PARAMETER = {"register_read": 2, "register_write": 1}
_ARRAY_PARAMETER = {"register_read": 1, "register_write": 0}


def prefetch_indexed_by(scope: Scope, field: Json, index: Number) -> None:
    """A prefetch cannot fault or change anything, so the index need not be in range."""
    builder = scope.builder
    for register in _registers_indexed_by(scope, field):
        size = storage_bytes(register.width)
        if size >= CACHE_LINE_BYTES and size * register.size >= _LARGE_ARRAY_BYTES:
            array = builder.at(scope.state, scope.unit.state.registers[register.name])
            element = builder.at(array, builder.mul(index.bits(64), constant(size)))
            for offset in range(0, size, CACHE_LINE_BYTES)[:_MOST_LINES_PER_ELEMENT]:
                _prefetch(scope, builder.at(element, offset))


def _registers_indexed_by(scope: Scope, field: Json) -> list[ArraySpec]:
    names = {
        primitive["parameters"][_ARRAY_PARAMETER[op]]["value"]
        for action in scope.program.section("actions")
        for primitive in action["primitives"]
        if (op := primitive["op"]) in _INDEX_PARAMETER
        and primitive["parameters"][_INDEX_PARAMETER[op]] == field
    }
    return [spec for name, spec in scope.program.registers.items() if name in names]


def _prefetch(scope: Scope, pointer: Value) -> None:
    for_reading, into_every_cache, as_data = (constant(flag, 32) for flag in (0, 3, 1))
    signature = ir.FunctionType(ir.VoidType(), [POINTER, *[ir.IntType(32)] * 3])
    intrinsic = scope.unit.module.declare_intrinsic("llvm.prefetch", [POINTER], signature)
    scope.builder.call(intrinsic, [pointer, for_reading, into_every_cache, as_data])
