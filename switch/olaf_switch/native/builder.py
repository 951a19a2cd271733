"""An LLVM instruction builder that addresses memory by byte offsets."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, TypeAlias

from llvmlite import ir

from olaf_switch.native.libc import CFunction
from olaf_switch.native.memory import Slot

Value: TypeAlias = Any
Block: TypeAlias = Any

BOOL, BYTE, WORD = ir.IntType(1), ir.IntType(8), ir.IntType(64)
POINTER, DOUBLE = ir.PointerType(), ir.DoubleType()


def constant(value: int, bits: int = 64) -> Value:
    return ir.Constant(ir.IntType(bits), value % (1 << bits))


def word(value: Value | int) -> Value:
    return constant(value) if isinstance(value, int) else value


class Builder(ir.IRBuilder):  # type: ignore[misc]
    """Builds one function. Its first block is kept for local variables."""

    def __init__(self, function: ir.Function) -> None:
        self._locals = ir.IRBuilder(function.append_basic_block("locals"))
        super().__init__(function.append_basic_block("start"))
        self._locals.position_before(self._locals.branch(self.block))

    def local(self, type_: ir.Type, initial: Value = None) -> Value:
        pointer = self._locals.alloca(type_)
        pointer.type = POINTER
        if initial is not None:
            self._locals.store(initial, pointer)
        return pointer

    def scratch(self, size_bytes: int) -> Value:
        return self.local(ir.ArrayType(WORD, -(-size_bytes // 8)))

    def at(self, pointer: Value, offset_bytes: Value | int) -> Value:
        return self.gep(pointer, [word(offset_bytes)], source_etype=BYTE)

    def read(self, pointer: Value, type_: ir.Type = WORD) -> Value:
        return self.load(pointer, typ=type_, align=1)

    def write(self, pointer: Value, value: Value | int) -> None:
        self.store(word(value), pointer, align=1)

    def get(self, struct: Value, slot: Any) -> Value:
        """Read a field, named as in `Packet.length`."""
        assert isinstance(slot, Slot)
        pointer = self.at(struct, slot.offset)
        if slot.inline:
            return pointer
        if slot.kind is not int:
            return self.read(pointer, DOUBLE if slot.kind is float else POINTER)
        return self.resize(self.read(pointer, ir.IntType(slot.bits)), 64)

    def set(self, struct: Value, slot: Any, value: Value | int) -> None:
        assert isinstance(slot, Slot)
        stored = self.resize(word(value), slot.bits) if slot.kind is int else value
        self.write(self.at(struct, slot.offset), stored)

    def resize(self, value: Value, bits: int, *, signed: bool = False) -> Value:
        if value.type.width > bits:
            return self.trunc(value, ir.IntType(bits))
        return (self.sext if signed else self.zext)(value, ir.IntType(bits))

    def is_set(self, value: Value) -> Value:
        """Whether an integer is not zero, or a pointer not null."""
        return self.icmp_unsigned("!=", value, ir.Constant(value.type, None))

    def call_c(self, function: CFunction, *args: Value | int) -> Value:
        values = [word(arg) for arg in args]
        if function.name == "memset":  # LLVM inlines it only under its true signature.
            values[1] = self.resize(values[1], 32)
        returned = POINTER if function.returns_pointer else ir.IntType(32)
        callee = self.module.globals.get(function.name) or ir.Function(
            self.module, ir.FunctionType(returned, [v.type for v in values]), function.name
        )
        result = self.call(callee, values)
        return result if function.returns_pointer else self.sext(result, WORD)

    def call_pointer(self, code: Value, args: Sequence[Value]) -> Value:
        signature = ir.FunctionType(WORD, [arg.type for arg in args])
        # llvmlite asks the callee for its signature, which an opaque pointer does not have.
        callee = SimpleNamespace(function_type=signature, get_reference=code.get_reference)
        return self.call(callee, args)

    def jump(self, target: Block) -> None:
        """Branch, unless the block has already ended."""
        if not self.block.is_terminated:
            self.branch(target)

    def leave_if(self, condition: Value, target: Block) -> None:
        """Branch to `target` if the condition holds, and otherwise carry on."""
        rest = self.append_basic_block()
        self.cbranch(condition, target, rest)
        self.position_at_end(rest)
