"""A patch between two flat arrays, which names its base and its result by hash."""

import struct

import numpy as np
import xxhash

from olaf_pulse import block
from olaf_pulse.block import MAX_ELEMENTS, Bits, PatchError

FORMAT = 1
NO_BASE = 0
_HEADER = struct.Struct("<BQQQ")  # Format, elements, base hash, result hash.
_LENGTH = struct.Struct("<I")


def hash_bits(bits: Bits) -> int:
    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(bits, "<u2").data)


def diff(old: Bits | None, new: Bits) -> bytes:
    """With no `old`, a patch that applies to any array of the right length."""
    parts = [
        _HEADER.pack(FORMAT, len(new), NO_BASE if old is None else hash_bits(old), hash_bits(new))
    ]
    for span in _spans(len(new)):
        data = block.encode_whole(new[span]) if old is None else block.encode(old[span], new[span])
        parts += [_LENGTH.pack(len(data)), data]
    return b"".join(parts)


def apply(patch: bytes, old: Bits) -> Bits:
    """A new array, bit-identical to the one that the patch was made from. `old` is untouched."""
    new = np.empty_like(old)
    try:
        version, elements, base_hash, result_hash = _HEADER.unpack_from(patch)
        if version != FORMAT:
            raise PatchError(f"the patch has format {version}, and this is a reader of {FORMAT}")
        if elements != len(old) or base_hash not in (NO_BASE, hash_bits(old)):
            raise PatchError("the patch was made from other weights")
        end = _HEADER.size
        for span in _spans(elements):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(patch, end)[0]
            new[span] = block.decode(patch[start:end], old[span])
    except struct.error:
        raise PatchError("the patch is cut short") from None
    if hash_bits(new) != result_hash:
        raise PatchError("the patch is damaged: its result has the wrong hash")
    return new


def _spans(elements: int) -> list[slice]:
    return [slice(start, start + MAX_ELEMENTS) for start in range(0, elements, MAX_ELEMENTS)]
