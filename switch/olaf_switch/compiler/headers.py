"""Operations on headers, header unions and stacks of either."""

from dataclasses import dataclass
from functools import reduce

from olaf_switch.compiler import numbers
from olaf_switch.compiler.cells import Cell
from olaf_switch.compiler.layout import FieldPlace, HeaderPlace, StackPlace
from olaf_switch.compiler.numbers import Number
from olaf_switch.compiler.scope import Scope
from olaf_switch.native.builder import BYTE, Value, constant
from olaf_switch.native.libc import memcpy
from olaf_switch.program import VALID_FIELD, FieldSpec
from olaf_switch.runtime.packet import Fault, Packet


@dataclass(frozen=True)
class Header:
    scope: Scope
    place: HeaderPlace
    base: Value
    """The packet; moved by whole elements, for a header picked from a stack at run time."""

    def cell(self, name: str) -> Cell:
        builder = self.scope.builder
        if name == VALID_FIELD:
            return Cell(builder, self._valid_flag(), FieldSpec(name, 1), 1)
        field = self.place.fields[name]
        length = self.varbit_length() if field.spec.is_varbit else None
        return Cell(builder, self._pointer(field), field.spec, field.size, length)

    def _pointer(self, field: FieldPlace) -> Value:
        if field.offset is None:
            return self.scope.local_field(self.place.name, field)
        return self.scope.builder.at(self.base, field.offset)

    def cells(self) -> list[Cell]:
        return [self.cell(name) for name in self.place.fields]

    def varbit_length(self) -> Value:
        offset = self.place.varbit_length_offset
        return None if offset is None else self.scope.builder.at(self.base, offset)

    @property
    def fixed_bytes(self) -> int:
        return sum(f.spec.width for f in self.place.fields.values() if not f.spec.is_varbit) // 8

    def wire_bytes(self) -> Value:
        builder, length = self.scope.builder, self.varbit_length()
        fixed = constant(self.fixed_bytes)
        return fixed if length is None else builder.add(fixed, builder.read(length))

    def _valid_flag(self) -> Value:
        flag = self.place.valid
        return self._pointer(flag) if flag else self.scope.builder.local(BYTE, constant(1, 8))

    def is_valid(self) -> Value:
        return self.scope.builder.is_set(self.scope.builder.read(self._valid_flag(), BYTE))

    def mark_valid(self) -> None:
        for rival in self.place.rivals:
            Header(self.scope, rival, self.base).mark_invalid()
        self.scope.builder.write(self._valid_flag(), constant(1, 8))

    def mark_invalid(self) -> None:
        self.scope.builder.write(self._valid_flag(), constant(0, 8))

    def add(self) -> None:
        builder = self.scope.builder
        with builder.if_then(builder.not_(self.is_valid())):
            for cell in self.cells():
                cell.assign(numbers.literal(builder, 0))
            self.mark_valid()
            self._track_length(self.wire_bytes())

    def remove(self) -> None:
        with self.scope.builder.if_then(self.is_valid()):
            self._track_length(self.scope.builder.neg(self.wire_bytes()))
            self.mark_invalid()

    def _track_length(self, change: Value) -> None:
        builder, packet = self.scope.builder, self.scope.packet
        length = builder.get(packet, Packet.tracked_length)
        builder.set(packet, Packet.tracked_length, builder.add(length, change))

    def copy_from(self, source: "Header") -> None:
        with self.scope.builder.if_else(source.is_valid()) as (valid, invalid):
            with valid:
                self.mark_valid()
                for mine, theirs in zip(self.cells(), source.cells(), strict=True):
                    mine.copy_from(theirs)
            with invalid:
                self.mark_invalid()

    def equals(self, other: "Header") -> Value:
        """As on BMv2, an invalid header equals nothing."""
        pairs = zip(self.cells(), other.cells(), strict=True)
        same = [numbers.compare("==", mine.number(), theirs.number()) for mine, theirs in pairs]
        return reduce(self.scope.builder.and_, [self.is_valid(), other.is_valid(), *same])


def header_named(scope: Scope, name: str) -> Header:
    return Header(scope, scope.unit.packet.headers[name], scope.packet)


def field_named(scope: Scope, header: str, name: str) -> Cell:
    return header_named(scope, header).cell(name)


@dataclass(frozen=True)
class Stack:
    """Its elements are lists of headers: one header, or a union's members."""

    scope: Scope
    place: StackPlace

    @property
    def depth(self) -> int:
        return len(self.place.elements)

    def next_index(self) -> Number:
        builder = self.scope.builder
        index = builder.read(builder.at(self.scope.packet, self.place.next_offset))
        return Number(builder, 0, self.depth, numbers.of_value(builder, index).bits)

    def last_index(self) -> Number:
        return numbers.subtract(self.next_index(), numbers.literal(self.scope.builder, 1))

    def move_next(self, change: int) -> None:
        moved = numbers.add(self.next_index(), numbers.literal(self.scope.builder, change))
        self._set_next(moved)

    def _set_next(self, index: Number) -> None:
        builder, bounded = self.scope.builder, numbers.saturate(index, 0, self.depth)
        builder.write(builder.at(self.scope.packet, self.place.next_offset), bounded.bits(64))

    def element(self, index: Number) -> list[Header]:
        scope, builder = self.scope, self.scope.builder
        scope.require(numbers.is_within(index, 0, self.depth - 1), Fault.STACK_INDEX)
        base = builder.at(scope.packet, builder.mul(index.bits(64), constant(self.place.stride)))
        return [Header(scope, place, base) for place in self.place.elements[0]]

    def headers(self) -> list[Header]:
        places = (place for element in self.place.elements for place in element)
        return [Header(self.scope, place, self.scope.packet) for place in places]

    def copy_from(self, source: "Stack") -> None:
        self._set_next(source.next_index())
        for mine, theirs in zip(self.headers(), source.headers(), strict=True):
            mine.copy_from(theirs)

    def push_front(self, count: int) -> None:
        swaps = [(index, index - count) for index in reversed(range(count, self.depth))]
        self._shift(swaps, vacated=range(min(count, self.depth)))
        self.move_next(count)

    def pop_front(self, count: int) -> None:
        swaps = [(index, index + count) for index in range(self.depth - count)]
        self._shift(swaps, vacated=range(max(0, self.depth - count), self.depth))
        self.move_next(-count)

    def _shift(self, swaps: list[tuple[int, int]], vacated: range) -> None:
        """BMv2 shifts by swapping, and then invalidates vacated headers, but not unions."""
        builder, stride = self.scope.builder, self.place.stride
        order = list(range(self.depth))
        for a, b in swaps:
            order[a], order[b] = order[b], order[a]
        start = builder.at(self.scope.packet, self.place.offset)
        before = builder.scratch(stride * self.depth)
        builder.call_c(memcpy, before, start, stride * self.depth)
        for new, old in enumerate(order):
            target, source = builder.at(start, new * stride), builder.at(before, old * stride)
            builder.call_c(memcpy, target, source, stride)
        if not self.place.member_names:
            for index in vacated:
                self.headers()[index].mark_invalid()
