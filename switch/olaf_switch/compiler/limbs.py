"""Very wide integers as vectors of 64-bit limbs, the least significant first.

LLVM would work through an `i2048` one word at a time. As a vector it is copied, byte-swapped and
added with SIMD instructions, and compiles much sooner too.
"""

from llvmlite import ir

from olaf_switch.native.builder import BOOL, BYTE, WORD, Builder, Value, constant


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
    order = ir.Constant(ir.VectorType(ir.IntType(32), size), list(reversed(range(size))))
    return builder.bitcast(builder.shuffle_vector(as_bytes, as_bytes, order), vector.type)


def combine(builder: Builder, instruction: str, a: Value, b: Value) -> Value:
    if instruction == "sub":
        return _invert(builder, _add(builder, _invert(builder, a), b))
    return _add(builder, a, b) if instruction == "add" else getattr(builder, instruction)(a, b)


def _invert(builder: Builder, vector: Value) -> Value:
    return builder.xor(vector, of_constant(-1, vector.type.count))


def _add(builder: Builder, a: Value, b: Value) -> Value:
    """Carry look-ahead: one scalar addition, with a bit for each limb, resolves every carry."""
    count = a.type.count
    flags = ir.IntType(count)
    sums = builder.add(a, b)
    makes = builder.bitcast(builder.icmp_unsigned("<", sums, a), flags)
    passes = builder.bitcast(builder.icmp_unsigned("==", sums, of_constant(-1, count)), flags)
    gets = builder.xor(builder.add(builder.shl(makes, constant(1, count)), passes), passes)
    carries = builder.bitcast(gets, ir.VectorType(BOOL, count))
    return builder.add(sums, builder.zext(carries, a.type))
