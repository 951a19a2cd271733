"""Linux's calls that send and receive many frames at once, on 64-bit machines."""

import ctypes

import numpy as np
from numpy.typing import NDArray

_libc = ctypes.CDLL(None)
_INT, _ADDRESS = ctypes.c_int, ctypes.c_ssize_t
sendmmsg, recvmmsg = _libc.sendmmsg, _libc.recvmmsg
sendmmsg.argtypes = [_INT, _ADDRESS, _INT, _INT]
recvmmsg.argtypes = [_INT, _ADDRESS, _INT, _INT, _ADDRESS]

MSG_WAITFORONE = 0x10000
RECEIVED_LENGTH = 7
"""The word of a message in which the kernel says how long it was."""


def messages_for(vectors: NDArray[np.int64]) -> NDArray[np.int64]:
    """A `struct mmsghdr` for each row of (address, length). The caller keeps `vectors` alive."""
    messages = np.zeros((len(vectors), 8), np.int64)
    messages[:, 2] = vectors.ctypes.data + vectors.strides[0] * np.arange(len(vectors))
    messages[:, 3] = 1
    return messages
