"""The block codec that packets and patches share: a run of 16-bit elements against its base.

A block holds the bits that changed, never a difference of floats, so decoding is exact. Its
first byte names its encoding, and the encoder picks whichever is smallest. A packet is too
short to repay an entropy coder, so the last three encodings live in `forms`, for patch files.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from olaf_pulse.errors import PatchError as PatchError

Bits = NDArray[np.uint16]
MAX_ELEMENTS = 65536
_STORED = np.dtype("<u2")


class Encoding(IntEnum):
    SAME = 0
    """Nothing follows."""
    DENSE = 1
    """Every element. It needs no base."""
    SPARSE = 2
    """The positions of the changed elements, then their values."""
    BITMAP = 3
    """A bit for each byte, then the changed bytes: a small step leaves a high byte as it was."""
    PLANES = 4
    """Every element, compressed byte plane by byte plane. It needs no base."""
    VALUES = 5
    """The gaps between the changed elements and their new values, entropy-coded."""
    STEPS = 6
    """How far each changed element moved, entropy-coded with the old exponents as context."""


def encode_whole(new: Bits) -> bytes:
    return bytes([Encoding.DENSE]) + new.astype(_STORED).tobytes()


def encode(old: Bits, new: Bits) -> bytes:
    old_bytes, new_bytes = old.astype(_STORED).view(np.uint8), new.astype(_STORED).view(np.uint8)
    changed = old_bytes != new_bytes
    sparse_size = 4 * np.count_nonzero(changed.view(np.uint16))
    bitmap_size = _bitmap_bytes(new) + np.count_nonzero(changed)
    if sparse_size == 0:
        return bytes([Encoding.SAME])
    if new.nbytes <= min(sparse_size, bitmap_size):
        return encode_whole(new)
    if sparse_size <= bitmap_size:
        positions = np.flatnonzero(old != new)
        body = np.concatenate([positions, new[positions]]).astype(_STORED).tobytes()
        return bytes([Encoding.SPARSE]) + body
    return bytes([Encoding.BITMAP]) + bytes(np.packbits(changed)) + bytes(new_bytes[changed])


def decode(block: bytes, old: Bits) -> Bits:
    """The new elements. `old` is left as it is."""
    new = old.astype(_STORED)
    encoding, body = block[:1], np.frombuffer(block[1:], np.uint8)
    try:
        match Encoding(ord(encoding)):
            case Encoding.SAME:
                body.reshape(0)
            case Encoding.DENSE:
                new = body.view(_STORED).reshape(old.shape)
            case Encoding.SPARSE:
                positions, values = body.view(_STORED).reshape(2, -1)
                new[positions] = values
            case Encoding.BITMAP:
                split = _bitmap_bytes(old)
                changed = np.unpackbits(body[:split], count=old.nbytes).view(bool)
                new.view(np.uint8)[changed] = body[split:].reshape(np.count_nonzero(changed))
            case _:
                raise ValueError
    except (ValueError, IndexError, TypeError):
        raise PatchError(f"a block of {len(block)} bytes does not fit its base") from None
    return new


def _bitmap_bytes(elements: Bits) -> int:
    return (elements.nbytes + 7) // 8
