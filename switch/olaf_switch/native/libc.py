"""The C library functions that native code may call."""

import ctypes
from dataclasses import dataclass
from functools import cache

from olaf_switch.native.memory import Code, Pointer


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(None)


@dataclass(frozen=True)
class CFunction:
    """Takes integers and pointers, and returns C's `int` unless it returns a pointer."""

    name: str
    returns_pointer: bool = False

    @property
    def code(self) -> Code:
        """For calling it from Python."""
        return Code(ctypes.cast(_library()[self.name], ctypes.c_void_p).value or 0)

    def __call__(self, *args: Pointer | int | None) -> int:
        return ctypes.c_int(self.code(*(0 if arg is None else arg for arg in args))).value


memcpy = CFunction("memcpy", returns_pointer=True)
memset = CFunction("memset", returns_pointer=True)
clock_gettime = CFunction("clock_gettime")
ppoll = CFunction("ppoll")
recvmmsg = CFunction("recvmmsg")
sendmmsg = CFunction("sendmmsg")
pthread_mutex_init = CFunction("pthread_mutex_init")
pthread_mutex_lock = CFunction("pthread_mutex_lock")
pthread_mutex_unlock = CFunction("pthread_mutex_unlock")
