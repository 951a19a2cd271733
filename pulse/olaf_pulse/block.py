"""The block codec that packets and patches share: a run of 16-bit elements against its base.

A block holds the bits that changed, never a difference of floats, so decoding is exact. Its
first byte names its encoding, and the encoder picks whichever is smallest. A packet is too
short to repay an entropy coder, so the last three encodings live in `forms`, for patch files.
"""

from collections.abc import Iterator, Sequence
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


_SAME, _DENSE, _SPARSE, _BITMAP = (bytes([encoding]) for encoding in list(Encoding)[:4])


def encode_whole(new: Bits) -> bytes:
    return _DENSE + new.astype(_STORED).tobytes()


def encode(old: Bits, new: Bits) -> bytes:
    return _encode_rows(old[None], new[None])[0]


def decode(block: bytes, old: Bits) -> Bits:
    """The new elements. `old` is left as it is."""
    new = old.astype(_STORED)
    _decode_rows([block], new[None])
    return new


def encode_all(old: Bits, new: Bits, width: int) -> list[bytes]:
    """A block for every `width` elements. It is many times quicker than a call for each."""
    pairs = zip(_as_rows(old, width), _as_rows(new, width), strict=True)
    return [block for old_rows, new_rows in pairs for block in _encode_rows(old_rows, new_rows)]


def decode_all(blocks: Sequence[bytes], old: Bits, width: int) -> Bits:
    if len(blocks) != -(-len(old) // width):
        raise PatchError(f"{len(blocks)} blocks do not fit their base")
    new, first = old.astype(_STORED), 0
    for rows in _as_rows(new, width):
        _decode_rows(blocks[first : first + len(rows)], rows)
        first += len(rows)
    return new


def _as_rows(elements: Bits, width: int) -> Iterator[Bits]:
    """Views of a few whole rows at a time, which stay in the cache, and then of the short one."""
    whole, step = len(elements) - len(elements) % width, max(MAX_ELEMENTS // width, 1) * width
    for start in range(0, whole, step):
        yield elements[start : min(start + step, whole)].reshape(-1, width)
    if whole < len(elements):
        yield elements[None, whole:]


def _encode_rows(old: Bits, new: Bits) -> list[bytes]:
    old, new = np.ascontiguousarray(old, _STORED), np.ascontiguousarray(new, _STORED)
    changed = old.view(np.uint8) != new.view(np.uint8)
    bitmaps = np.packbits(changed, axis=1)
    changed_bytes = new.view(np.uint8).compress(changed.reshape(-1)).tobytes()
    counts = np.bitwise_count([bitmaps, (bitmaps | bitmaps >> 1) & 0x55]).sum(axis=2).tolist()
    blocks, end = [], 0
    for row, (byte_count, element_count) in enumerate(zip(*counts, strict=True)):
        sparse_size, bitmap_size = 4 * element_count, bitmaps.shape[1] + byte_count
        start, end = end, end + byte_count
        if sparse_size == 0:
            blocks.append(_SAME)
        elif 2 * new.shape[1] <= min(sparse_size, bitmap_size):
            blocks.append(encode_whole(new[row]))
        elif sparse_size <= bitmap_size:
            positions = (old[row] != new[row]).nonzero()[0]
            values = new[row].take(positions)
            blocks.append(_SPARSE + positions.astype(_STORED).tobytes() + values.tobytes())
        else:
            blocks.append(_BITMAP + bitmaps[row].tobytes() + changed_bytes[start:end])
    return blocks


def _decode_rows(blocks: Sequence[bytes], rows: Bits) -> None:
    """In place. The bitmaps of all rows are applied in one go."""
    split = 1 + _bitmap_bytes(rows[0])
    bitmaps, changed_bytes, blank = [], [], bytes(split - 1)
    try:
        for index, block in enumerate(blocks):
            is_bitmap = block[:1] == _BITMAP
            bitmaps.append(block[1:split] if is_bitmap else blank)
            if not is_bitmap:
                _decode_row(block, rows[index])
            elif len(block) == split + int.from_bytes(bitmaps[-1]).bit_count():
                changed_bytes.append(block[split:])
            else:
                raise ValueError
        if changed_bytes:
            packed = np.frombuffer(b"".join(bitmaps), np.uint8).reshape(len(rows), -1)
            changed = np.unpackbits(packed, axis=1, count=2 * rows.shape[1]).view(bool)
            positions, values = changed.reshape(-1).nonzero()[0], b"".join(changed_bytes)
            flat = rows.view(np.uint8).reshape(-1)
            flat[positions] = np.frombuffer(values, np.uint8).reshape(len(positions))
    except (ValueError, IndexError):
        raise PatchError(f"a block of {len(block)} bytes does not fit its base") from None


def _decode_row(block: bytes, row: Bits) -> None:
    if block[:1] == _DENSE:
        row[:] = np.frombuffer(block, _STORED, offset=1).reshape(len(row))
    elif block[:1] == _SPARSE:
        elements = np.frombuffer(block, _STORED, offset=1).reshape(2, -1)
        row.put(elements[0], elements[1])
    elif block != _SAME:
        raise ValueError


def _bitmap_bytes(elements: Bits) -> int:
    return (elements.nbytes + 7) // 8
