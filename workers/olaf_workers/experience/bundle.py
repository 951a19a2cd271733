"""A bundle: what a generator puts at once, and its bytes. docs/experience.md has the format."""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xxhash
from numpy.typing import NDArray

from olaf_core.errors import InputError

FORMAT = 1
MAX_BYTES = 256 * 2**20
MAX_ARRAYS = 64
MAX_DIMENSIONS = 8

_MAGIC = b"OXB"
_HEADER = struct.Struct("<B3sIIIIIqI4x")
_CHECKSUM_BYTES = 8
_ARRAY = struct.Struct(f"<28s3sB{MAX_DIMENSIONS}I")
_NAME_BYTES = 28
_ALIGNMENT = 8
_DTYPES = {
    code.encode(): np.dtype(code)
    for code in ("|b1", "|u1", "|i1", *(f"<{kind}{size}" for kind in "uif" for size in "248"))
}


class BundleError(InputError):
    """Arrays that the format cannot hold, or bytes that are not a bundle."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Bundle:
    """Trajectories that one generator played with one version of the model."""

    arrays: Mapping[str, NDArray[Any]]
    """Booleans, integers or floats of any shape. Once decoded, they are read-only."""
    trajectories: int
    steps: int
    """Of all its trajectories together."""
    version: int
    server_epoch: int
    """Zero if unknown."""
    ended_us: int
    """When its last step was played. By `now_us` of this host, in `put` and from `take`."""
    generator: int = 0

    def encode(self) -> bytes:
        _check_counts(self.trajectories, self.steps, len(self.arrays))
        _check_size(sum(array.nbytes for array in self.arrays.values()))
        counts = self.trajectories, self.steps
        origin = self.version, self.server_epoch, self.generator, self.ended_us
        try:
            parts: list[Any] = [_HEADER.pack(FORMAT, _MAGIC, *counts, *origin, len(self.arrays))]
            for name, array in self.arrays.items():
                padding = bytes(-array.nbytes % _ALIGNMENT)
                parts += _describe(name, array), np.ascontiguousarray(array), padding
        except struct.error as error:
            raise BundleError(f"a number of the bundle does not fit its field: {error}") from None
        digest = xxhash.xxh3_64()
        for part in parts:
            digest.update(part)
        data = b"".join([*parts, digest.digest()])
        _check_size(len(data))
        return data

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Allocates nothing for the arrays, which are views of `data`."""
        _check_size(len(data))
        if len(data) < _HEADER.size + _CHECKSUM_BYTES or data[1:4] != _MAGIC:
            raise BundleError("these bytes are not a bundle of trajectories")
        if data[0] != FORMAT:
            raise BundleError(f"the bundle has format {data[0]}; run one release everywhere")
        body = memoryview(data)[:-_CHECKSUM_BYTES]
        if xxhash.xxh3_64_digest(body) != data[-_CHECKSUM_BYTES:]:
            raise BundleError("the bundle is damaged: its checksum is wrong")
        fields = _HEADER.unpack_from(body)
        _, _, trajectories, steps, version, epoch, generator, ended_us, count = fields
        _check_counts(trajectories, steps, count)
        return cls(
            arrays=_read_arrays(body, count),
            trajectories=trajectories,
            steps=steps,
            version=version,
            server_epoch=epoch,
            ended_us=ended_us,
            generator=generator,
        )


def _check_counts(trajectories: int, steps: int, arrays: int) -> None:
    if not 1 <= trajectories <= steps:
        raise BundleError(
            f"a bundle cannot have {trajectories} trajectories of {steps} steps in all"
        )
    if arrays > MAX_ARRAYS:
        raise BundleError(f"the bundle has {arrays} arrays, and the most is {MAX_ARRAYS}")


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise BundleError(
            f"a bundle of {size} bytes is over the most, {MAX_BYTES}; lower ppo.steps or ppo.envs"
        )


def _describe(name: str, array: NDArray[Any]) -> bytes:
    code = array.dtype.str.encode()
    if not (name.isascii() and name.isidentifier() and len(name) <= _NAME_BYTES):
        raise BundleError(f"name the array {name!r} with up to {_NAME_BYTES} letters, digits or _")
    if code not in _DTYPES or array.ndim > MAX_DIMENSIONS:
        raise BundleError(
            f"'{name}' holds {array.dtype} in {array.ndim} dimensions; "
            f"give booleans, integers or floats in up to {MAX_DIMENSIONS}"
        )
    unused = (0,) * (MAX_DIMENSIONS - array.ndim)
    return _ARRAY.pack(name.encode(), code, array.ndim, *array.shape, *unused)


def _read_arrays(data: memoryview, count: int) -> dict[str, NDArray[Any]]:
    arrays, offset = {}, _HEADER.size
    try:
        for _ in range(count):
            name, code, ndim, *sizes = _ARRAY.unpack_from(data, offset)
            dtype, shape = _DTYPES[code], sizes[:ndim]
            # An empty array has no bytes to bound its other dimensions.
            if ndim > MAX_DIMENSIONS or math.prod(filter(None, shape)) > MAX_BYTES:
                raise ValueError(shape)
            array = np.frombuffer(data, dtype, math.prod(shape), offset + _ARRAY.size)
            arrays[name.rstrip(b"\0").decode("ascii")] = array.reshape(shape)
            offset += _ARRAY.size + array.nbytes + -array.nbytes % _ALIGNMENT
    except (struct.error, KeyError, ValueError):
        raise BundleError(f"the bundle is damaged at byte {offset}") from None
    if offset != len(data) or len(arrays) != count:
        raise BundleError("the bundle is damaged: its arrays do not add up to its bytes")
    return arrays
