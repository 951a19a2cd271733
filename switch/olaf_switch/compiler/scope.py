"""What the code of one stage can reach: its packet, the program's state and the runtime."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

from olaf_switch.compiler import limbs
from olaf_switch.compiler.layout import FieldPlace, PacketLayout
from olaf_switch.compiler.state import StateLayout
from olaf_switch.native.builder import BOOL, POINTER, WORD, Builder, Value, constant, word
from olaf_switch.native.translator import translate
from olaf_switch.program import Program
from olaf_switch.runtime.engine import Engine
from olaf_switch.runtime.events import EventKind, record
from olaf_switch.runtime.packet import Fault

_MAX_STEPS = 1 << 20


@dataclass(frozen=True)
class Unit:
    """One program on its way into one module."""

    program: Program
    packet: PacketLayout
    state: StateLayout
    traced: bool
    module: ir.Module

    def function(self, name: str, *parameters: ir.Type) -> Builder:
        function = ir.Function(self.module, ir.FunctionType(WORD, parameters), name)
        function.attributes.add("nounwind")
        for argument in function.args:
            if argument.type == POINTER:
                argument.add_attribute("noalias")
        return Builder(function)


class Scope:
    """A function that takes a packet, the state and the engine, and returns a `Fault`."""

    def __init__(self, unit: Unit, name: str, *more_parameters: ir.Type) -> None:
        self.unit = unit
        self.program = unit.program
        self.builder = unit.function(name, POINTER, POINTER, POINTER, *more_parameters)
        self.packet, self.state, self.engine, *self.more = self.builder.function.args
        self.has_exited = self.builder.local(BOOL, constant(0, 1))
        self._steps_left = self.builder.local(WORD, constant(_MAX_STEPS))
        self._locals: dict[tuple[str, str], Value] = {}

    def local_field(self, header: str, place: FieldPlace) -> Value:
        key = header, place.spec.name
        if key not in self._locals:
            count = limbs.count_for(8 * place.size)
            type_ = limbs.vector_type(count) if count else ir.IntType(8 * place.size)
            self._locals[key] = self.builder.local(type_, ir.Constant(type_, None))
        return self._locals[key]

    def call(self, function: Callable[..., Any], *args: Value | int) -> Value:
        """Call a function of the runtime."""
        return self.builder.call(translate(self.unit.module, function), [word(a) for a in args])

    def require(self, condition: Value, fault: Fault) -> None:
        with self.builder.if_then(self.builder.not_(condition), likely=False):
            self.builder.ret(constant(fault))

    def take_step(self) -> None:
        """Goes in every loop that the program can make, so that none is endless."""
        left = self.builder.sub(self.builder.read(self._steps_left), constant(1))
        self.builder.write(self._steps_left, left)
        self.require(self.builder.is_set(left), Fault.ENDLESS)

    def trace(self, kind: EventKind, *details: Value | int) -> None:
        if self.unit.traced:
            words = [self.builder.resize(word(detail), 64) for detail in (*details, 0, 0)[:3]]
            self.call(record, self.builder.get(self.engine, Engine.log), int(kind), *words)

    def finish(self) -> None:
        self.builder.ret(constant(Fault.NONE))
