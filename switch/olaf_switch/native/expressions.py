"""Translates the expressions of the native subset of Python."""

import ast
from collections.abc import Callable
from typing import Any, NamedTuple, get_type_hints

from llvmlite import ir

from olaf_switch.native.builder import POINTER, WORD, Builder, Value, constant
from olaf_switch.native.libc import CFunction
from olaf_switch.native.memory import Pointer, kind_of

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
    """`int`, or a subclass of `Pointer`."""


def llvm_type(kind: type) -> ir.Type:
    return WORD if kind is int else POINTER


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
                element = self.offset(self.evaluate(owner), self.evaluate(index))
                return self._integer(builder.read(element.value, ir.IntType(element.kind.SIZE * 8)))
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
                return Typed(builder.neg(self.evaluate(operand).value), int)
            case ast.UnaryOp(ast.Invert(), operand):
                return Typed(builder.not_(self.evaluate(operand).value), int)
            case ast.Compare(left, [comparison], [right]):
                a, b = self.evaluate(left).value, self.evaluate(right).value
                return self._integer(builder.icmp_signed(_COMPARISONS[type(comparison)], a, b))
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
        return Typed(constant(int(eval(ast.unparse(node), self.namespace))), int)

    def _field(self, struct: Typed, name: str) -> Typed:
        if name == "address":
            return Typed(self.builder.ptrtoint(struct.value, WORD), int)
        slot = getattr(struct.kind, name)
        return Typed(self.builder.get(struct.value, slot), slot.kind)

    def _arithmetic(self, left: Typed, operator: ast.operator, right: Typed) -> Typed:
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
        if callee.id in ("min", "max"):
            first_wins = builder.icmp_signed("<" if callee.id == "min" else ">", *values)
            return Typed(builder.select(first_wins, *values), int)
        target = self.namespace[callee.id]
        if isinstance(target, CFunction):
            return Typed(builder.call_c(target, *values), int)
        if isinstance(target, type):
            is_address = args[0].kind is int
            return Typed(builder.inttoptr(values[0], POINTER) if is_address else values[0], target)
        result = builder.call(self._translate(builder.module, target), values)
        return Typed(result, kind_of(get_type_hints(target)["return"]))
