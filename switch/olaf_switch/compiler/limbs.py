"""Very wide integers as vectors of 64-bit limbs, the least significant first.

LLVM would work through an `i2048` one word at a time. As a vector it is copied, byte-swapped and
added with SIMD instructions, and compiles much sooner too.
"""

from collections.abc import Sequence

from llvmlite import ir

from olaf_switch.native.builder import BYTE, WORD, Builder, Value, constant


def count_for(width: int) -> int:
    """How many limbs a value of this width has, or zero if it is better off as an integer."""
    return width // 64 if width >= 256 and width % 64 == 0 else 0


def vector_type(count: int) -> ir.Type:
    return ir.VectorType(WORD, count)


def of_constant(value: int, count: int) -> Value:
    return ir.Constant(vector_type(count), [constant(value >> 64 * i) for i in range(count)])


def reverse_bytes(builder: Builder, vector: Value) -> Value:
    size = vector.type.count * 8
    as_bytes = builder.bitcast(vector, ir.VectorType(BYTE, size))
    return builder.bitcast(_pick(builder, as_bytes, range(size)[::-1]), vector.type)


def combine(builder: Builder, instruction: str, a: Value, b: Value) -> Value:
    if instruction == "sub":
        return _invert(builder, _add(builder, _invert(builder, a), b))
    return _add(builder, a, b) if instruction == "add" else getattr(builder, instruction)(a, b)


def _invert(builder: Builder, vector: Value) -> Value:
    return builder.xor(vector, of_constant(-1, vector.type.count))


def _add(builder: Builder, a: Value, b: Value) -> Value:
    """Each limb's carry goes into the next, and stops there unless that limb is all ones."""
    count = a.type.count
    sums = builder.add(a, b)
    minus_carries = builder.sext(builder.icmp_unsigned("<", sums, a), a.type)
    moved_up = _pick(builder, minus_carries, [count, *range(count - 1)])
    total = builder.local(a.type)
    builder.write(total, builder.sub(sums, moved_up))
    with builder.if_then(_has_all_ones_limb(builder, sums), likely=False):
        whole = ir.IntType(64 * count)
        exact = builder.add(builder.bitcast(a, whole), builder.bitcast(b, whole))
        builder.write(total, builder.bitcast(exact, a.type))
    return builder.read(total, a.type)


def _has_all_ones_limb(builder: Builder, vector: Value) -> Value:
    """Folding the halves together is quicker than gathering a bit from each limb."""
    count = vector.type.count
    found = builder.sext(builder.icmp_unsigned("==", vector, of_constant(-1, count)), vector.type)
    while count > 4 and count % 2 == 0:
        count //= 2
        halves = (_pick(builder, found, range(start, start + count)) for start in (0, count))
        found = builder.or_(*halves)
    return builder.is_set(builder.bitcast(found, ir.IntType(64 * count)))


def _pick(builder: Builder, vector: Value, indices: Sequence[int]) -> Value:
    """A vector of those elements. An index past the end picks zero."""
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), list(indices))
    return builder.shuffle_vector(vector, ir.Constant(vector.type, None), order)
