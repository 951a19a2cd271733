"""BMv2's unbounded integers, in machine integers that are no wider than they need be.

A `Number` knows the range of its value, and emits code only when asked for some of its low bits.
Sums, products and masks pass that request down to their operands, so `(a + b) & 0xff` becomes an
8-bit addition. Comparisons and right shifts need exact operands, whose ranges give their widths.
"""

from collections.abc import Callable
from dataclasses import dataclass

from llvmlite import ir

from olaf_switch.compiler import limbs
from olaf_switch.errors import UnsupportedError
from olaf_switch.native.builder import Builder, Value, constant

_MAX_EXACT_WIDTH = 1 << 18


@dataclass(frozen=True)
class Number:
    builder: Builder
    low: int
    high: int
    emit: Callable[[int], Value]
    """The value modulo 2**width, for a width no more than `self.width`."""
    emit_limbs: Callable[[int], Value | None] | None = None
    """The same as a vector of that many words, where there is a quicker way to it than `emit`."""

    @property
    def width(self) -> int:
        """Bits enough for the exact value, in two's complement if it may be negative."""
        return width_of(self.low, self.high)

    @property
    def known(self) -> int | None:
        return self.low if self.low == self.high else None

    def bits(self, width: int) -> Value:
        if self.known is not None:
            return constant(self.known, width)
        if min(width, self.width) > _MAX_EXACT_WIDTH:
            raise UnsupportedError("a left shift whose result is not cut to a width")
        value = self.emit(min(width, self.width))
        return self.builder.resize(value, width, signed=self.low < 0)

    def limbs(self, count: int) -> Value:
        if self.known is not None:
            return limbs.of_constant(self.known, count)
        vector = self.emit_limbs(count) if self.emit_limbs else None
        return vector or self.builder.bitcast(self.bits(64 * count), limbs.vector_type(count))


def width_of(low: int, high: int) -> int:
    if low >= 0:
        return max(1, high.bit_length())
    return 1 + max((~low).bit_length(), max(high, 0).bit_length())


def signed_range(width: int) -> tuple[int, int]:
    return -(1 << width - 1), (1 << width - 1) - 1


def literal(builder: Builder, value: int) -> Number:
    return Number(builder, value, value, lambda width: constant(value, width))


def of_value(builder: Builder, value: Value, *, signed: bool = False) -> Number:
    low, high = signed_range(value.type.width) if signed else (0, (1 << value.type.width) - 1)
    return Number(builder, low, high, lambda width: builder.resize(value, width))


def _modular(a: Number, b: Number, instruction: str, low: int, high: int) -> Number:
    """An operation whose low bits depend only on its operands' low bits."""
    builder = a.builder
    operation = getattr(builder, instruction)

    def emit_limbs(count: int) -> Value | None:
        if instruction == "mul":
            return None
        return limbs.combine(builder, instruction, a.limbs(count), b.limbs(count))

    return Number(builder, low, high, lambda w: operation(a.bits(w), b.bits(w)), emit_limbs)


def add(a: Number, b: Number) -> Number:
    return _modular(a, b, "add", a.low + b.low, a.high + b.high)


def subtract(a: Number, b: Number) -> Number:
    return _modular(a, b, "sub", a.low - b.high, a.high - b.low)


def multiply(a: Number, b: Number) -> Number:
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    return _modular(a, b, "mul", min(corners), max(corners))


def _common_range(a: Number, b: Number) -> tuple[int, int]:
    low = min(a.low, b.low)
    width = width_of(low, max(a.high, b.high))
    return signed_range(width) if low < 0 else (0, (1 << width) - 1)


def bit_and(a: Number, b: Number) -> Number:
    limits = [operand.high for operand in (a, b) if operand.low >= 0]
    return _modular(a, b, "and_", *((0, min(limits)) if limits else _common_range(a, b)))


def bit_or(a: Number, b: Number) -> Number:
    return _modular(a, b, "or_", *_common_range(a, b))


def bit_xor(a: Number, b: Number) -> Number:
    return _modular(a, b, "xor", *_common_range(a, b))


def invert(a: Number) -> Number:
    return _modular(a, literal(a.builder, -1), "xor", ~a.high, ~a.low)


def compare(operator: str, a: Number, b: Number) -> Value:
    low = min(a.low, b.low)
    width = width_of(low, max(a.high, b.high))
    instruction = a.builder.icmp_signed if low < 0 else a.builder.icmp_unsigned
    return instruction(operator, a.bits(width), b.bits(width))


def is_within(a: Number, low: int, high: int) -> Value:
    builder = a.builder
    above, below = compare(">=", a, literal(builder, low)), compare("<=", a, literal(builder, high))
    return builder.and_(above, below)


def choose(condition: Value, a: Number, b: Number) -> Number:
    """Only the chosen operand is evaluated."""
    builder = a.builder

    def emit(width: int) -> Value:
        chosen = builder.local(ir.IntType(width))
        with builder.if_else(condition) as branches:
            for branch, operand in zip(branches, (a, b), strict=True):
                with branch:
                    builder.write(chosen, operand.bits(width))
        return builder.read(chosen, ir.IntType(width))

    return Number(builder, min(a.low, b.low), max(a.high, b.high), emit)


def _shift(instruction: str, value: Value, amount: Number, beyond: Value) -> Value:
    """LLVM leaves a shift by the whole width or more undefined. Here it gives `beyond`."""
    builder, width = amount.builder, value.type.width
    shifted = getattr(builder, instruction)(value, amount.bits(width))
    return builder.select(is_within(amount, 0, width - 1), shifted, beyond)


def shift_left(a: Number, amount: Number) -> Number:
    most = min(max(amount.high, 0), _MAX_EXACT_WIDTH + 1)
    low, high = min(a.low, 0) << most, max(a.high, 0) << most
    return Number(a.builder, low, high, lambda w: _shift("shl", a.bits(w), amount, constant(0, w)))


def shift_right(a: Number, amount: Number) -> Number:
    builder, least = a.builder, max(amount.low, 0)

    def emit(width: int) -> Value:
        value = a.bits(a.width)
        if a.low >= 0:
            return builder.resize(_shift("lshr", value, amount, constant(0, a.width)), width)
        sign = builder.ashr(value, constant(a.width - 1, a.width))
        return builder.resize(_shift("ashr", value, amount, sign), width)

    return Number(builder, min(a.low >> least, 0), max(a.high >> least, 0), emit)


def divide(instruction: str, a: Number, b: Number) -> Number:
    """`udiv` or `urem`. The caller has ruled out a negative `a` and a `b` below one."""
    builder, width = a.builder, max(a.width, b.width)
    result = getattr(builder, instruction)(a.bits(width), b.bits(width))
    return of_value(builder, result)


def wrap_signed(a: Number, width: int) -> Number:
    low, high = signed_range(width)
    return a if low <= a.low and a.high <= high else Number(a.builder, low, high, a.bits)


def saturate(a: Number, low: int, high: int) -> Number:
    floor, ceiling = literal(a.builder, low), literal(a.builder, high)
    exact = of_value(a.builder, a.bits(a.width), signed=a.low < 0)
    capped = choose(compare(">", exact, ceiling), ceiling, exact)
    return Number(a.builder, low, high, choose(compare("<", exact, floor), floor, capped).bits)
