"""The C library functions that native code may call."""

import ctypes
from dataclasses import dataclass
from functools import cache

from olaf_switch.native.memory import Pointer


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(None)


@dataclass(frozen=True)
class CFunction:
    """Takes integers and pointers, and returns C's `int` unless it returns a pointer."""

    name: str
    returns_pointer: bool = False

    def __call__(self, *args: Pointer | int | None) -> int:
        words = [arg.address if isinstance(arg, Pointer) else arg or 0 for arg in args]
        return int(getattr(_library(), self.name)(*map(ctypes.c_int64, words)))


memcpy = CFunction("memcpy", returns_pointer=True)
memset = CFunction("memset", returns_pointer=True)
clock_gettime = CFunction("clock_gettime")
ppoll = CFunction("ppoll")
recvmmsg = CFunction("recvmmsg")
sendmmsg = CFunction("sendmmsg")
pthread_mutex_init = CFunction("pthread_mutex_init")
pthread_mutex_lock = CFunction("pthread_mutex_lock")
pthread_mutex_unlock = CFunction("pthread_mutex_unlock")
