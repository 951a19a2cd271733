"""Compiles the JSON's expressions, which give numbers, conditions, fields or headers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

from olaf_switch.compiler import numbers
from olaf_switch.compiler.cells import Cell
from olaf_switch.compiler.headers import Header, Stack, field_named, header_named
from olaf_switch.compiler.numbers import Number
from olaf_switch.compiler.scope import Scope
from olaf_switch.errors import UnsupportedError
from olaf_switch.native.builder import Value
from olaf_switch.program import Json
from olaf_switch.runtime.packet import Fault

_ARITHMETIC = {
    "+": numbers.add,
    "-": numbers.subtract,
    "*": numbers.multiply,
    "&": numbers.bit_and,
    "|": numbers.bit_or,
    "^": numbers.bit_xor,
    "<<": numbers.shift_left,
    ">>": numbers.shift_right,
}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_CONDITIONS = (*_COMPARISONS, "and", "or", "not", "d2b", "valid", "valid_union")
_HEADERS = ("header", "dereference_header_stack", "access_union_header")
_UNIONS = ("header_union", "dereference_union_stack")
_MAX_CAST_WIDTH = 1 << 17


def unwrap(node: Json) -> tuple[str, Json]:
    """An operator and its node, or an operand's type and its value."""
    while node.get("type") == "expression":
        node = node["value"]
    return (node["op"], node) if "op" in node else (node["type"], node["value"])


@dataclass(frozen=True)
class Expressions:
    scope: Scope
    arguments: Sequence[Number] = ()
    """Of the action that is being compiled."""
    look_ahead: Callable[[int, int], Number] | None = None

    def number(self, node: Json) -> Number:
        """A condition counts as 0 or 1."""
        builder = self.scope.builder
        kind, value = unwrap(node)
        match kind:
            case "hexstr" | "bool":
                return numbers.literal(builder, int(value, 16) if kind == "hexstr" else int(value))
            case "field" | "stack_field" | "union_stack_field" | "access_field":
                return self.cell(node).number()
            case "runtime_data" | "local":
                return self.arguments[value]
            case "lookahead" if self.look_ahead:
                return self.look_ahead(*value)
            case "size_stack":
                return self.stack(value["right"]).next_index()
            case "last_stack_index":  # BMv2 subtracts in a size_t.
                return numbers.of_value(builder, self.stack(value["right"]).last_index().bits(64))
            case _ if kind in _CONDITIONS:
                return numbers.of_value(builder, self.condition(node))
            case _:
                return self._operation(kind, value)

    def _operation(self, operator: str, node: Json) -> Number:
        match operator:
            case _ if operator in _ARITHMETIC:
                left = self.number(node["left"] or {"type": "hexstr", "value": "0"})
                return _ARITHMETIC[operator](left, self.number(node["right"]))
            case "~":
                return numbers.invert(self.number(node["right"]))
            case "b2d":
                return self.number(node["right"])
            case "?":
                sides = self._deferred(node["left"]), self._deferred(node["right"])
                return numbers.choose(self.condition(node["cond"]), *sides)
            case "/" | "%":
                return self._divide(operator, self.number(node["left"]), self.number(node["right"]))
            case "two_comp_mod" | "sat_cast" | "usat_cast":
                return _cast(operator, self.number(node["left"]), self.known(node["right"]))
            case _:
                raise UnsupportedError(f"the expression {operator}")

    def _deferred(self, node: Json) -> Number:
        """A number whose checks, such as a stack's bounds, run only if it is evaluated."""
        builder = self.scope.builder
        with builder.goto_block(builder.append_basic_block("unreached")):
            sample = self.number(node)
            builder.unreachable()
        return Number(builder, sample.low, sample.high, lambda width: self.number(node).bits(width))

    def _divide(self, operator: str, a: Number, b: Number) -> Number:
        zero = numbers.literal(self.scope.builder, 0)
        self.scope.require(numbers.compare(">=", a, zero), Fault.DIVISION)
        self.scope.require(numbers.compare(">", b, zero), Fault.DIVISION)
        return numbers.divide("udiv" if operator == "/" else "urem", a, b)

    def known(self, node: Json) -> int:
        value = self.number(node).known
        if value is None:
            raise UnsupportedError("a width, count or list number that is not a constant")
        if value < 0:
            raise ValueError(f"{value} is negative")
        return value

    def condition(self, node: Json) -> Value:
        builder = self.scope.builder
        kind, value = unwrap(node)
        match kind:
            case "and" | "or":
                both = self.condition(value["left"]), self.condition(value["right"])
                return builder.and_(*both) if kind == "and" else builder.or_(*both)
            case "not":
                return builder.not_(self.condition(value["right"]))
            case "d2b":
                return self.condition(value["right"])
            case "valid":
                return self.header(value["right"]).is_valid()
            case "valid_union":
                return reduce(builder.or_, [h.is_valid() for h in self.union(value["right"])])
            case _ if kind in _COMPARISONS:
                return self._compare(kind, value["left"], value["right"])
            case _:
                return numbers.compare("!=", self.number(node), numbers.literal(builder, 0))

    def _compare(self, operator: str, left: Json, right: Json) -> Value:
        builder, kind = self.scope.builder, unwrap(left)[0]
        if kind in _HEADERS:
            same = self.header(left).equals(self.header(right))
        elif kind in _UNIONS:
            members = zip(self.union(left), self.union(right), strict=True)
            same = reduce(builder.or_, [mine.equals(theirs) for mine, theirs in members])
        else:
            return numbers.compare(operator, self.number(left), self.number(right))
        return same if operator == "==" else builder.not_(same)

    def cell(self, node: Json) -> Cell:
        kind, value = unwrap(node)
        match kind:
            case "field":
                return field_named(self.scope, *value)
            case "stack_field" | "union_stack_field":
                name, *member, field = value
                stack = Stack(self.scope, self.scope.unit.packet.stacks[name])
                index = stack.place.member_names.index(*member) if member else 0
                return stack.element(stack.last_index())[index].cell(field)
            case "access_field":
                header = self.header(value["left"])
                return header.cell([*header.place.fields, "$valid$"][value["right"]])
            case _:
                raise UnsupportedError(f"{kind} in place of a field")

    def header(self, node: Json) -> Header:
        kind, value = unwrap(node)
        match kind:
            case "header":
                return header_named(self.scope, value)
            case "dereference_header_stack":
                return self.stack(value["left"]).element(self.number(value["right"]))[0]
            case "access_union_header":
                return self.union(value["left"])[int(value["right"])]
            case _:
                raise UnsupportedError(f"{kind} in place of a header")

    def union(self, node: Json) -> list[Header]:
        scope, (kind, value) = self.scope, unwrap(node)
        if kind == "dereference_union_stack":
            return self.stack(value["left"]).element(self.number(value["right"]))
        return [Header(scope, place, scope.packet) for place in scope.unit.packet.unions[value]]

    def stack(self, node: Json) -> Stack:
        return Stack(self.scope, self.scope.unit.packet.stacks[unwrap(node)[1]])


def _cast(operator: str, value: Number, width: int) -> Number:
    if not 0 < width <= _MAX_CAST_WIDTH:
        raise ValueError(f"{width} is not a width")
    if operator == "two_comp_mod":
        return numbers.wrap_signed(value, width)
    limits = numbers.signed_range(width) if operator == "sat_cast" else (0, (1 << width) - 1)
    return numbers.saturate(value, *limits)
