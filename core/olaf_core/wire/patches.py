"""Packs the blocks of a patch into datagrams, each of which stands alone, and unpacks them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import xxhash

from olaf_core.wire.codes import Kind
from olaf_core.wire.layouts import BLOCK, PATCH, Message


class ShardBlock(NamedTuple):
    shard: int
    scale: int
    data: bytes


def pack_patch(blocks: Iterable[ShardBlock], max_bytes: int, **fields: int) -> Iterator[bytes]:
    """Consecutive shards share a datagram while they fit. `fields` fill each one's headers."""
    body, first, following = b"", 0, 0
    for shard, scale, data in blocks:
        framed = BLOCK.pack(scale=scale, length=len(data)) + data
        if body and (shard != following or PATCH.size + len(body) + len(framed) > max_bytes):
            yield _datagram(body, first, fields)
            body = b""
        if not body:
            first = shard
        body, following = body + framed, shard + 1
    if body:
        yield _datagram(body, first, fields)


def unpack_patch(patch: Message, body: bytes) -> list[ShardBlock]:
    """The blocks of one datagram; none if it was damaged."""
    if patch.checksum != _checksum(body, patch.version, patch.first_shard):
        return []
    blocks: list[ShardBlock] = []
    end = 0
    while end + BLOCK.size <= len(body):
        scale, length = BLOCK.unpack(body, end)
        start, end = end + BLOCK.size, end + BLOCK.size + length
        blocks.append(ShardBlock(patch.first_shard + len(blocks), scale, body[start:end]))
    return blocks


def _datagram(body: bytes, first: int, fields: dict[str, int]) -> bytes:
    checksum = _checksum(body, fields["version"], first)
    return PATCH.pack(kind=Kind.PATCH, first_shard=first, checksum=checksum, **fields) + body


def _checksum(body: bytes, version: int, first_shard: int) -> int:
    return xxhash.xxh3_64_intdigest(body, seed=version << 16 | first_shard) & 0xFFFFFFFF
