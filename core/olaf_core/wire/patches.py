"""Packs the blocks of a patch into datagrams, each of which stands alone, and unpacks them."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import xxhash

from olaf_core.wire.codes import Kind
from olaf_core.wire.layouts import BLOCK, PATCH, Message

ShardBlock = tuple[int, int, bytes]
"""A shard's number, the scale at which to quantise it, and its block."""


def _struct_of(dtype: np.dtype[Any]) -> struct.Struct:
    """Positional, and so several times quicker than a layout."""
    return struct.Struct("!" + "".join(dtype[name].char for name in dtype.names or ()))


_LAST_FIELDS = _struct_of(PATCH.dtype[["first_shard", "checksum"]])
_BLOCK = _struct_of(BLOCK.dtype)


def pack_patch(blocks: Iterable[ShardBlock], max_bytes: int, **fields: int) -> Iterator[bytes]:
    """Consecutive shards share a datagram while they fit. `fields` fill each one's headers."""
    head, version = PATCH.pack(kind=Kind.PATCH, **fields)[: -_LAST_FIELDS.size], fields["version"]
    body, first, following, room = b"", 0, 0, max_bytes - PATCH.size
    for shard, scale, data in blocks:
        framed = _BLOCK.pack(scale, len(data)) + data
        if body and (shard != following or len(body) + len(framed) > room):
            yield head + _LAST_FIELDS.pack(first, _checksum(body, version, first)) + body
            body = b""
        if not body:
            first = shard
        body, following = body + framed, shard + 1
    if body:
        yield head + _LAST_FIELDS.pack(first, _checksum(body, version, first)) + body


def unpack_patch(patch: Message, body: bytes) -> list[ShardBlock]:
    """The blocks of one datagram; none if it was damaged."""
    shard, end, blocks = patch.first_shard, 0, []
    if patch.checksum != _checksum(body, patch.version, shard):
        return []
    while (start := end + _BLOCK.size) <= len(body):
        scale, length = _BLOCK.unpack_from(body, end)
        end = start + length
        blocks.append((shard, scale, body[start:end]))
        shard += 1
    return blocks


def _checksum(body: bytes, version: int, first_shard: int) -> int:
    return xxhash.xxh3_64_intdigest(body, seed=version << 16 | first_shard) & 0xFFFFFFFF
