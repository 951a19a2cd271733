"""Translates Python functions to LLVM, given that they keep to a C-like subset.

Every value is a wrapping 64-bit integer, a double, or a pointer from `memory`. Functions are
annotated, and use assignment, `if`, `while`, `for` over `range`, `min`, `max`, module constants,
and calls to each other, to `libc` and to what `reals` lists. `//` and `%` take their operands as
unsigned. Only arithmetic turns an integer into a float.
"""

import ast
import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from llvmlite import ir

from olaf_switch.native import reals
from olaf_switch.native.builder import WORD, Block, Builder, constant
from olaf_switch.native.expressions import Expressions, Typed, llvm_type
from olaf_switch.native.memory import Reals, kind_of


def translate(module: ir.Module, function: Callable[..., Any]) -> ir.Function:
    """Add a function, and all that it calls, to the module, unless it is there already."""
    name = f"{function.__module__}.{function.__name__}"
    if name in module.globals:
        return module.globals[name]
    kinds = {name: kind_of(hint) for name, hint in get_type_hints(function).items()}
    returned = llvm_type(kinds.pop("return"))
    native = ir.Function(module, ir.FunctionType(returned, map(llvm_type, kinds.values())), name)
    native.linkage = "internal"
    body = _Statements(Builder(native), function.__globals__, translate)
    for (parameter, kind), value in zip(kinds.items(), native.args, strict=True):
        body.assign(ast.Name(parameter), Typed(value, kind))
    definition = ast.parse(inspect.getsource(function)).body[0]
    assert isinstance(definition, ast.FunctionDef)
    body.run(definition.body[1:] if function.__doc__ else definition.body)
    if not body.builder.block.is_terminated:
        body.builder.ret(ir.Constant(returned, None))
    return native


def export(*functions: Callable[..., Any]) -> ir.Module:
    """A module whose entry points are these functions, under their own names."""
    module = ir.Module()
    for function in functions:
        native = translate(module, function)
        entry = ir.Function(module, native.function_type, function.__name__)
        builder = Builder(entry)
        builder.ret(builder.call(native, entry.args))
    return module


class _Statements(Expressions):
    _loops: tuple[tuple[Block, Block], ...] = ()
    """Where `continue` and `break` go, innermost last."""

    def run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self._simple(statement)

    def _simple(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Expr(value):
                self.evaluate(value)
            case ast.Assign([target], value):
                self.assign(target, self.evaluate(value))
            case ast.AnnAssign(target, annotation, value) if value:
                kind = kind_of(eval(ast.unparse(annotation), self.namespace))
                self.assign(target, Typed(self.evaluate(value).value, kind))
            case ast.AugAssign(target, operator, value):
                self.assign(target, self.evaluate(ast.BinOp(target, operator, value)))
            case ast.Return(value):
                self.builder.ret(self.evaluate(value).value if value else constant(0))
            case _:
                self._flow(statement)

    def _flow(self, statement: ast.stmt) -> None:
        match statement:
            case ast.If(test, body, otherwise):
                with self.builder.if_else(self.truth(test)) as (then, else_):
                    with then:
                        self.run(body)
                    with else_:
                        self.run(otherwise)
            case ast.While(test, body, []):
                self._loop(lambda: self.truth(test), body)
            case ast.For(target, ast.Call(ast.Name("range"), bounds), body, []):
                self._count(target, bounds, body)
            case ast.Continue():
                self.builder.branch(self._loops[-1][0])
            case ast.Break():
                self.builder.branch(self._loops[-1][1])
            case _:
                raise SyntaxError(f"not in the native subset: {ast.unparse(statement)}")

    def _count(self, target: ast.expr, bounds: list[ast.expr], body: list[ast.stmt]) -> None:
        builder = self.builder
        *start, stop = (self.evaluate(bound).value for bound in bounds)
        (first,) = start or [constant(0)]
        counter = builder.local(WORD)
        builder.write(counter, first)

        def advance() -> Any:
            index = builder.read(counter)
            self.assign(target, Typed(index, int))
            builder.write(counter, builder.add(index, constant(1)))
            return builder.icmp_signed("<", index, stop)

        self._loop(advance, body)

    def _loop(self, goes_on: Callable[[], Any], body: list[ast.stmt]) -> None:
        builder = self.builder
        top, end = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(top)
        builder.position_at_end(top)
        builder.leave_if(builder.not_(goes_on()), end)
        self._loops += ((top, end),)
        self.run(body)
        self._loops = self._loops[:-1]
        builder.jump(top)
        builder.position_at_end(end)

    def assign(self, target: ast.expr, source: Typed) -> None:
        builder = self.builder
        match target:
            case ast.Name(name):
                if name not in self.variables:
                    self.variables[name] = Typed(builder.local(source.value.type), source.kind)
                variable = self.variables[name]
                if llvm_type(variable.kind) != source.value.type:
                    raise TypeError(f"{name} holds more than one of integer, float and pointer")
                builder.write(variable.value, source.value)
            case ast.Attribute(owner, name):
                struct = self.evaluate(owner)
                slot = getattr(struct.kind, name)
                value = reals.real(builder, source.value) if slot.kind is float else source.value
                builder.set(struct.value, slot, value)
            case ast.Subscript(owner, index):
                element = self.offset(self.evaluate(owner), self.evaluate(index))
                self._store(element, source)
            case _:
                raise SyntaxError(f"not in the native subset: {ast.unparse(target)}")

    def _store(self, element: Typed, source: Typed) -> None:
        builder = self.builder
        if issubclass(element.kind, Reals):
            reals.store(builder, element.value, element.kind, source.value)
        else:
            builder.write(element.value, builder.resize(source.value, element.kind.SIZE * 8))
