"""Typed pointers that mean the same in Python and in native code."""

import ctypes
import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args, get_origin, get_type_hints

WORD_BYTES = 8

U16 = Annotated[int, 16]
U32 = Annotated[int, 32]
_T = TypeVar("_T")
Inline = Annotated[_T, "inline"]
"""A struct held inside another, rather than pointed to."""

_C_TYPES: dict[int, Any] = {
    8: ctypes.c_uint8,
    16: ctypes.c_uint16,
    32: ctypes.c_uint32,
    64: ctypes.c_int64,
}
_MAPPED_FROM_BYTES = 1 << 12


class Pointer:
    """An address. Calling a subclass with another pointer is a cast."""

    SIZE: ClassVar[int] = 1
    """The bytes in one element of what it points to."""

    def __init__(self, target: "Pointer | int") -> None:
        self.address: int = target if isinstance(target, int) else target.address
        self.owner: Any = None if isinstance(target, int) else target.owner

    @classmethod
    def allocate(cls, count: int = 1, extra_bytes: int = 0) -> Self:
        """Zeroed memory that lives as long as the result. Untouched pages cost nothing."""
        size = max(1, count * cls.SIZE + extra_bytes)
        owner = (
            mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
            if size >= _MAPPED_FROM_BYTES
            else bytearray(size)
        )
        pointer = cls(ctypes.addressof(ctypes.c_char.from_buffer(owner)))
        pointer.owner = owner
        return pointer

    def __add__(self, count: int) -> Self:
        moved = type(self)(self)
        moved.address += count * self.SIZE
        return moved


class Integers(Pointer):
    """An array of integers, in the machine's byte order."""

    def __getitem__(self, index: int) -> int:
        return int(_C_TYPES[self.SIZE * 8].from_address(self.address + index * self.SIZE).value)

    def __setitem__(self, index: int, value: int) -> None:
        _C_TYPES[self.SIZE * 8].from_address(self.address + index * self.SIZE).value = value

    def __iter__(self) -> Iterator[int]:
        raise TypeError("a pointer has no length")


class Bytes(Integers):
    pass


class Shorts(Integers):
    SIZE = 2


class Words(Integers):
    SIZE = WORD_BYTES


class Reals(Pointer):
    """An array of floats. As in Python, they are read as doubles, whatever their size."""

    C_TYPE: ClassVar[Any]

    def __getitem__(self, index: int) -> float:
        return float(self.C_TYPE.from_address(self.address + index * self.SIZE).value)

    def __setitem__(self, index: int, value: float) -> None:
        self.C_TYPE.from_address(self.address + index * self.SIZE).value = value


class Singles(Reals):
    SIZE, C_TYPE = 4, ctypes.c_float


class Doubles(Reals):
    SIZE, C_TYPE = 8, ctypes.c_double


class Code(Pointer):
    """A native function that takes integers and pointers, and returns an integer."""

    def __call__(self, *args: Pointer | int) -> int:
        """Call it, with the GIL released."""
        words = [arg.address if isinstance(arg, Pointer) else arg for arg in args]
        return int(self.bind(len(args))(*words))

    def bind(self, arity: int) -> Callable[..., int]:
        """A quicker way to call it often: with integers and addresses, and while it is kept."""
        function: Callable[..., int] = _prototype(arity)(self.address)
        return function


@cache
def _prototype(arity: int) -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * arity)


@dataclass(frozen=True)
class Slot:
    """Where a struct keeps one of its fields."""

    offset: int
    bits: int
    kind: type
    inline: bool = False

    def __get__(self, struct: Pointer | None, _: type) -> Any:
        if struct is None:
            return self
        if self.inline:
            return self.kind(Bytes(struct) + self.offset)
        value = self._cell(struct).value
        if self.kind in (int, float):
            return value
        return self.kind(value) if value else None

    def __set__(self, struct: Pointer, value: Pointer | float | None) -> None:
        self._cell(struct).value = value.address if isinstance(value, Pointer) else value or 0

    def _cell(self, struct: Pointer) -> Any:
        c_type = ctypes.c_double if self.kind is float else _C_TYPES[self.bits]
        return c_type.from_address(struct.address + self.offset)


class Struct(Pointer):
    """A pointer to a record, whose annotated fields are laid out as C would."""

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
        offset = 0
        for name in cls.__annotations__:
            kind, (note,) = kind_of(hints[name]), getattr(hints[name], "__metadata__", (64,))
            inline = note == "inline"
            size = kind.SIZE if inline else note // 8  # type: ignore[attr-defined]
            offset = round_up(offset, min(size, WORD_BYTES))
            setattr(cls, name, Slot(offset, size * 8, kind, inline))
            offset += size
        cls.SIZE = round_up(offset, WORD_BYTES)


def kind_of(hint: Any) -> type:
    """The class behind an annotation: `int`, `float`, or a kind of pointer."""
    while get_origin(hint) is not None:
        hint = get_args(hint)[0]
    return hint if issubclass(hint, Pointer | float) else int


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def read_bytes(source: Pointer, size: int) -> bytes:
    return ctypes.string_at(source.address, size)


def write_bytes(target: Pointer, data: bytes) -> None:
    ctypes.memmove(target.address, data, len(data))


def read_integer(source: Pointer, size: int) -> int:
    return int.from_bytes(read_bytes(source, size), "little")


def write_integer(target: Pointer, size: int, value: int) -> None:
    """Store `value` in two's complement, least significant byte first."""
    write_bytes(target, (value % (1 << 8 * size)).to_bytes(size, "little"))
