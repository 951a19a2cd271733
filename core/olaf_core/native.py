"""The roles' hot paths as machine code, compiled from the embedded switch's subset of Python.

It comes from the switch's cache in milliseconds, where numba would take tenths of a second.
"""

import ctypes
import sys
from collections.abc import Callable
from enum import EnumType
from functools import cached_property
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any, TypeVar

from numpy.typing import NDArray

from olaf_switch.native.library import Library
from olaf_switch.native.memory import Bytes, Pointer

P = TypeVar("P", bound=Pointer)
_declared: list["Compiled"] = []


class Compiled:
    """`call` takes integers, addresses, and `bytes` for `Bytes` that the function only reads.

    It keeps the GIL, which is slow to get back from a busy thread.
    """

    def __init__(self, function: Callable[..., int | None]) -> None:
        self._function = function
        _declared.append(self)

    @cached_property
    def call(self) -> Callable[..., int]:
        function = self._function
        identity = [function.__name__, *_sources(function.__module__, set())]
        self._library = Library(repr(identity).encode(), self._build, vectorise=True)
        *kinds, _ = function.__annotations__.values()
        words = [ctypes.c_void_p if kind is Bytes else ctypes.c_int64 for kind in kinds]
        return ctypes.PYFUNCTYPE(ctypes.c_int64, *words)(self._library[function.__name__].address)

    def _build(self) -> Any:
        from olaf_switch.native.translator import export  # Not needed when the cache is warm.

        return export(self._function)


def preload() -> None:
    """Loads the code of every module imported so far, so that no first packet waits for it."""
    for compiled in _declared:
        _ = compiled.call


def address_of(array: NDArray[Any]) -> int:
    """Of a contiguous array, which the caller must keep."""
    if array.size and array.flags.writeable:  # Several times quicker.
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    return array.ctypes.data


def pointer_to(kind: type[P], array: NDArray[Any]) -> P:
    if not array.flags.c_contiguous or array.itemsize != kind.SIZE:
        raise TypeError(f"not an array of {kind.__name__}")
    return kind(address_of(array))


def _sources(name: str, seen: set[str]) -> list[object]:
    """A module's text and constants, and those of the modules whose code it may compile in."""
    seen.add(name)
    module = sys.modules[name]
    parts: list[object] = [Path(module.__file__ or "").read_bytes()]
    for value in vars(module).values():
        if isinstance(value, int | float | SimpleNamespace):
            parts.append(value)
        elif isinstance(value, EnumType):
            parts.append(dict(value.__members__))
        elif _may_be_compiled_in(value) and value.__module__ not in seen:
            parts += _sources(value.__module__, seen)
    return parts


def _may_be_compiled_in(value: Any) -> bool:
    """But for what is the translator's own, which is in every key already."""
    is_code = isinstance(value, FunctionType) or Pointer in getattr(value, "__mro__", ())
    module = value.__module__ if is_code else ""
    return module.startswith("olaf") and not module.startswith("olaf_switch.native")
