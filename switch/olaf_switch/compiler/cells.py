"""Storage for one value: a field, a register element or an action's argument."""

from dataclasses import dataclass

from llvmlite import ir

from olaf_switch.compiler import limbs, numbers
from olaf_switch.compiler.layout import stored_width
from olaf_switch.compiler.numbers import Number
from olaf_switch.native.builder import Builder, Value
from olaf_switch.program import FieldSpec


@dataclass(frozen=True)
class Cell:
    builder: Builder
    pointer: Value
    spec: FieldSpec
    size: int
    """In bytes."""
    varbit_length: Value = None
    """For a varbit, a pointer to its present length in bytes."""

    @property
    def limb_count(self) -> int:
        return 0 if self.spec.signed else limbs.count_for(self.spec.width)

    def number(self) -> Number:
        builder, spec = self.builder, self.spec

        def emit(width: int) -> Value:
            return builder.resize(builder.read(self.pointer, ir.IntType(8 * self.size)), width)

        def emit_limbs(count: int) -> Value | None:
            is_whole = count == self.limb_count
            return builder.read(self.pointer, limbs.vector_type(count)) if is_whole else None

        low = numbers.signed_range(spec.width)[0] if spec.signed else 0
        return Number(builder, low, (1 << spec.width) - 1, emit, emit_limbs)

    def assign(self, value: Number) -> None:
        spec = self.spec
        if spec.saturating:
            limits = numbers.signed_range(spec.width) if spec.signed else (0, (1 << spec.width) - 1)
            value = numbers.saturate(value, *limits)
        elif spec.signed:
            value = self._fit_signed(value)
        if self.limb_count:
            self.builder.write(self.pointer, value.limbs(self.limb_count))
        else:
            bits = value.bits(stored_width(spec))
            self.builder.write(self.pointer, self.builder.resize(bits, 8 * self.size))

    def _fit_signed(self, value: Number) -> Number:
        """BMv2 wraps a value only if it fits the field neither as signed nor as unsigned.

        So -1, read back from a register (which is unsigned), compares as 2**width - 1.
        """
        held = self.number()
        if held.low <= value.low and value.high <= held.high:
            return value
        fits = numbers.is_within(value, held.low, held.high)
        return numbers.choose(fits, value, numbers.wrap_signed(value, self.spec.width))

    def copy_from(self, source: "Cell") -> None:
        self.assign(source.number())
        if self.varbit_length is not None and source.varbit_length is not None:
            builder = self.builder
            length = numbers.of_value(builder, builder.read(source.varbit_length))
            builder.write(
                self.varbit_length, numbers.saturate(length, 0, self.spec.width // 8).bits(64)
            )
