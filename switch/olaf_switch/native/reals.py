"""Floating point in the native subset: doubles, with no reordering that would change a result."""

import ast
import math
from typing import Any

from llvmlite import ir

from olaf_switch.native.builder import DOUBLE, WORD, Builder, Value
from olaf_switch.native.memory import Doubles

INTRINSICS: dict[Any, str] = {
    abs: "fabs",
    min: "minnum",
    max: "maxnum",
    round: "rint",
    math.ceil: "ceil",
    math.floor: "floor",
    math.log2: "log2",
    math.sqrt: "sqrt",
}
_INTEGRAL = ("rint", "ceil", "floor")
_ARITHMETIC = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}


def real(builder: Builder, value: Value) -> Value:
    return value if value.type == DOUBLE else builder.sitofp(value, DOUBLE)


def arithmetic(builder: Builder, left: Value, operator: ast.operator, right: Value) -> Value:
    if isinstance(operator, ast.Pow):
        return intrinsic(builder, "pow", [left, right])
    return getattr(builder, _ARITHMETIC[type(operator)])(real(builder, left), real(builder, right))


def intrinsic(builder: Builder, name: str, args: list[Value]) -> Value:
    """Those that round give an integer. `min` and `max` must be given no NaN."""
    signature = ir.FunctionType(DOUBLE, [DOUBLE] * len(args))
    function = builder.module.declare_intrinsic(f"llvm.{name}", [DOUBLE], signature)
    promises = ("nnan", "nsz") if name in ("minnum", "maxnum") else ()  # So that they vectorise.
    result = builder.call(function, [real(builder, arg) for arg in args], fastmath=promises)
    return builder.fptosi(result, WORD) if name in _INTEGRAL else result


def load(builder: Builder, pointer: Value, kind: type) -> Value:
    if kind is Doubles:
        return builder.read(pointer, DOUBLE)
    return builder.fpext(builder.read(pointer, ir.FloatType()), DOUBLE)


def store(builder: Builder, pointer: Value, kind: type, value: Value) -> None:
    wide = real(builder, value)
    builder.write(pointer, wide if kind is Doubles else builder.fptrunc(wide, ir.FloatType()))
