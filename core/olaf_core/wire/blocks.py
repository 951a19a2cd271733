"""The block codec for a whole version at a time, compiled.

`olaf_pulse.block` defines the blocks, and a test holds this to it byte for byte. That takes some
twenty numpy calls for each block, which is more than all else that a small model's packet costs.
"""

from array import array
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from olaf_core.model import Bits
from olaf_core.native import Compiled, address_of
from olaf_pulse.block import Encoding
from olaf_switch.native.libc import memcpy
from olaf_switch.native.memory import Bytes, Shorts, Words


def _encode(old: Shorts, new: Shorts, length: int, block: Bytes) -> int:
    """Returns the block's size. It may write one byte past that."""
    elements = 0
    changed_bytes = 0
    for index in range(length):
        change = old[index] ^ new[index]
        elements += change != 0
        changed_bytes += (change & 0xFF != 0) + (change > 0xFF)
    bitmap_size = _bitmap_bytes(length) + changed_bytes
    if elements == 0:
        block[0] = Encoding.SAME
        return 1
    if 2 * length <= min(4 * elements, bitmap_size):
        block[0] = Encoding.DENSE
        memcpy(block + 1, new, 2 * length)
        return 1 + 2 * length
    if 4 * elements <= bitmap_size:
        block[0] = Encoding.SPARSE
        _write_sparse(old, new, elements, Shorts(block + 1))
        return 1 + 4 * elements
    block[0] = Encoding.BITMAP
    _write_bitmap(Bytes(old), Bytes(new), length, block + 1)
    return 1 + bitmap_size


def _write_sparse(old: Shorts, new: Shorts, elements: int, body: Shorts) -> None:
    found = 0
    index = 0
    while found < elements:
        body[found] = index
        body[elements + found] = new[index]
        found += old[index] != new[index]
        index += 1


def _write_bitmap(old: Bytes, new: Bytes, length: int, body: Bytes) -> None:
    """Every byte is written, and only a changed one kept, since a branch would be a coin toss."""
    end = _bitmap_bytes(length)
    bits = 0
    for index in range(2 * length):
        byte = new[index]
        is_changed = byte != old[index]
        body[end] = byte
        end += is_changed
        bits = bits << 1 | is_changed
        if index & 7 == 7:
            body[index >> 3] = bits
    if length & 3:
        body[length >> 2] = bits << (8 - 2 * (length & 3))


def _decode(block: Bytes, size: int, elements: Shorts, length: int) -> bool:
    """In place. False if the block does not fit."""
    if size < 1:
        return False
    if block[0] == Encoding.BITMAP:
        return _read_bitmap(block + 1, size - 1, Bytes(elements), length)
    if block[0] == Encoding.SPARSE:
        return size & 3 == 1 and _read_sparse(Shorts(block + 1), size >> 2, elements, length)
    if block[0] == Encoding.DENSE and size == 1 + 2 * length:
        memcpy(elements, block + 1, 2 * length)
        return True
    return block[0] == Encoding.SAME and size == 1


def _read_sparse(body: Shorts, count: int, elements: Shorts, length: int) -> bool:
    for index in range(count):
        if body[index] >= length:
            return False
        elements[body[index]] = body[count + index]
    return True


def _read_bitmap(body: Bytes, size: int, target: Bytes, length: int) -> bool:
    end = _bitmap_bytes(length)
    if size < end:
        return False
    for index in range(2 * length):
        is_changed = body[index >> 3] >> (7 - (index & 7)) & 1
        target[index] ^= (target[index] ^ body[min(end, size - 1)]) & -is_changed
        end += is_changed
    return end == size


def _bitmap_bytes(length: int) -> int:
    return (length + 3) >> 2


def _encode_all(old: Shorts, new: Shorts, length: int, width: int, out: Bytes, ends: Words) -> None:
    for block in range((length + width - 1) // width):
        first = block * width
        size = _encode(old + first, new + first, min(width, length - first), out + ends[block])
        ends[block + 1] = ends[block] + size


def _decode_all(data: Bytes, sizes: Words, elements: Shorts, length: int, width: int) -> bool:
    for block in range((length + width - 1) // width):
        first = block * width
        if not _decode(data, sizes[block], elements + first, min(width, length - first)):
            return False
        data += sizes[block]
    return True


_ENCODE_ALL, _DECODE_ALL = Compiled(_encode_all), Compiled(_decode_all)


def encode_all(old: Bits, new: Bits, width: int) -> list[bytes]:
    """A block for every `width` elements."""
    old, new = np.ascontiguousarray(old, np.uint16), np.ascontiguousarray(new, np.uint16)
    if old.shape != new.shape:
        raise ValueError("the versions differ in size")
    count = -(-len(new) // width)
    out, ends = array("B", b"\0") * (new.nbytes + count + 1), array("q", [0]) * (count + 1)
    places = out.buffer_info()[0], ends.buffer_info()[0]
    _ENCODE_ALL.call(address_of(old), address_of(new), len(new), width, *places)
    data = out.tobytes()
    return [data[start:end] for start, end in pairwise(ends)]


def decode_all(blocks: Sequence[bytes], old: Bits, width: int) -> Bits | None:
    """The new elements, or None if a block does not fit. `old` is left as it is."""
    if len(blocks) != -(-len(old) // width):
        return None
    new, sizes = old.astype(np.uint16), array("q", map(len, blocks))
    places = b"".join(blocks), sizes.buffer_info()[0], address_of(new)
    return new if _DECODE_ALL.call(*places, len(new), width) else None
