"""Translates the expressions of the native subset of Python."""

import ast
from collections.abc import Callable
from typing import Any, NamedTuple, get_type_hints

from llvmlite import ir

from olaf_switch.native import reals
from olaf_switch.native.builder import DOUBLE, POINTER, WORD, Builder, Value, constant
from olaf_switch.native.libc import CFunction
from olaf_switch.native.memory import Pointer, Reals, kind_of

_ARITHMETIC = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.FloorDiv: "udiv",
    ast.Mod: "urem",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "ashr",
}
_COMPARISONS = {
    ast.Eq: "==",
    ast.Is: "==",
    ast.NotEq: "!=",
    ast.IsNot: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}


class Typed(NamedTuple):
    value: Value
    kind: Any
    """`int`, `float`, or a subclass of `Pointer`."""


def llvm_type(kind: type) -> ir.Type:
    return {int: WORD, float: DOUBLE}.get(kind, POINTER)


class Expressions:
    """Evaluates expressions within one function."""

    def __init__(
        self, builder: Builder, namespace: dict[str, Any], translate: Callable[..., ir.Function]
    ) -> None:
        self.builder = builder
        self.namespace = namespace
        self.variables: dict[str, Typed] = {}
        self._translate = translate

    def truth(self, node: ast.expr) -> Value:
        return self.builder.is_set(self.evaluate(node).value)

    def offset(self, pointer: Typed, count: Typed) -> Typed:
        size = self.builder.mul(count.value, constant(pointer.kind.SIZE))
        return Typed(self.builder.at(pointer.value, size), pointer.kind)

    def evaluate(self, node: ast.expr) -> Typed:
        builder = self.builder
        match node:
            case ast.Constant(None):
                return Typed(ir.Constant(POINTER, None), Pointer)
            case ast.Name(name) if name in self.variables:
                variable = self.variables[name]
                return Typed(builder.read(variable.value, llvm_type(variable.kind)), variable.kind)
            case ast.Constant() | ast.Name():
                return self._constant(node)
            case ast.Attribute(ast.Name(name)) if name not in self.variables:
                return self._constant(node)
            case ast.Attribute(owner, name):
                return self._field(self.evaluate(owner), name)
            case ast.Subscript(owner, index):
                return self._element(self.offset(self.evaluate(owner), self.evaluate(index)))
            case ast.Call(callee, args, []):
                return self._call(callee, [self.evaluate(arg) for arg in args])
            case _:
                return self._operation(node)

    def _operation(self, node: ast.expr) -> Typed:
        builder = self.builder
        match node:
            case ast.BinOp(left, operator, right):
                return self._arithmetic(self.evaluate(left), operator, self.evaluate(right))
            case ast.UnaryOp(ast.Not(), operand):
                return self._integer(builder.not_(self.truth(operand)))
            case ast.UnaryOp(ast.USub(), operand):
                return self._arithmetic(
                    Typed(constant(-1), int), ast.Mult(), self.evaluate(operand)
                )
            case ast.UnaryOp(ast.Invert(), operand):
                return Typed(builder.not_(self.evaluate(operand).value), int)
            case ast.Compare(left, [comparison], [right]):
                return self._compare(self.evaluate(left), comparison, self.evaluate(right))
            case ast.BoolOp(connective, [first, *rest]):
                more = ast.BoolOp(connective, rest) if rest else ast.Constant(True)
                if rest and isinstance(connective, ast.Or):
                    return self._choose(first, ast.Constant(True), more)
                return self._choose(first, more, ast.Constant(False))
            case ast.IfExp(test, then, otherwise):
                return self._choose(test, then, otherwise)
            case _:
                raise SyntaxError(f"not in the native subset: {ast.unparse(node)}")

    def _integer(self, value: Value) -> Typed:
        return Typed(self.builder.resize(value, 64), int)

    def _constant(self, node: ast.expr) -> Typed:
        value = eval(ast.unparse(node), self.namespace)
        if isinstance(value, float):
            return Typed(ir.Constant(DOUBLE, value), float)
        return Typed(constant(int(value)), int)

    def _element(self, pointer: Typed) -> Typed:
        if issubclass(pointer.kind, Reals):
            return Typed(reals.load(self.builder, pointer.value, pointer.kind), float)
        return self._integer(self.builder.read(pointer.value, ir.IntType(pointer.kind.SIZE * 8)))

    def _compare(self, left: Typed, comparison: ast.cmpop, right: Typed) -> Typed:
        builder, sign = self.builder, _COMPARISONS[type(comparison)]
        if float not in (left.kind, right.kind):
            return self._integer(builder.icmp_signed(sign, left.value, right.value))
        compare = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered
        a, b = reals.real(builder, left.value), reals.real(builder, right.value)
        return self._integer(compare(sign, a, b))

    def _field(self, struct: Typed, name: str) -> Typed:
        if name == "address":
            return Typed(self.builder.ptrtoint(struct.value, WORD), int)
        slot = getattr(struct.kind, name)
        return Typed(self.builder.get(struct.value, slot), slot.kind)

    def _arithmetic(self, left: Typed, operator: ast.operator, right: Typed) -> Typed:
        if float in (left.kind, right.kind) or isinstance(operator, ast.Div):
            return Typed(reals.arithmetic(self.builder, left.value, operator, right.value), float)
        if left.kind is not int and isinstance(operator, ast.Add):
            return self.offset(left, right)
        instruction = getattr(self.builder, _ARITHMETIC[type(operator)])
        return Typed(instruction(left.value, right.value), int)

    def _choose(self, test: ast.expr, then: ast.expr, otherwise: ast.expr) -> Typed:
        results = []
        with self.builder.if_else(self.truth(test)) as branches:
            for branch, node in zip(branches, (then, otherwise), strict=True):
                with branch:
                    results.append((self.evaluate(node), self.builder.block))
        kind = results[0][0].kind
        chosen = self.builder.phi(llvm_type(kind))
        for result, block in results:
            chosen.add_incoming(result.value, block)
        return Typed(chosen, kind)

    def _call(self, callee: ast.expr, args: list[Typed]) -> Typed:
        builder, values = self.builder, [arg.value for arg in args]
        if not isinstance(callee, ast.Name) or callee.id in self.variables:
            return Typed(builder.call_pointer(self.evaluate(callee).value, values), int)
        if callee.id in ("min", "max") and all(arg.kind is not float for arg in args):
            first_wins = builder.icmp_signed("<" if callee.id == "min" else ">", *values)
            return Typed(builder.select(first_wins, *values), int)
        target = eval(callee.id, self.namespace)
        if target in reals.INTRINSICS:
            if target is abs and args[0].kind is int:
                raise SyntaxError("not in the native subset: abs of an integer")
            result = reals.intrinsic(builder, reals.INTRINSICS[target], values)
            return Typed(result, float if result.type == DOUBLE else int)
        if isinstance(target, CFunction):
            return Typed(builder.call_c(target, *values), int)
        if isinstance(target, type):
            is_address = args[0].kind is int
            return Typed(builder.inttoptr(values[0], POINTER) if is_address else values[0], target)
        result = builder.call(self._translate(builder.module, target), values)
        return Typed(result, kind_of(get_type_hints(target)["return"]))
