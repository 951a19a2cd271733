"""Takes Dict and Tuple spaces apart into their leaves, and puts values together in their form."""

from collections.abc import Iterator, Mapping
from typing import Any

from gymnasium import spaces

from olaf_core.errors import InputError

Space = spaces.Space[Any]
Keys = tuple[str | int, ...]
"""The way from a whole observation or action down to one leaf."""
Leaf = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def leaves(space: Space, keys: Keys = ()) -> Iterator[tuple[Keys, Leaf]]:
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from leaves(part, (*keys, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from leaves(part, (*keys, index))
    elif isinstance(space, Leaf):
        yield keys, space
    else:
        raise InputError(
            f"{type(space).__name__} spaces are not supported; add a wrapper that gives "
            "Box, Discrete, MultiDiscrete, MultiBinary, Dict or Tuple"
        )


def pick(value: Any, keys: Keys) -> Any:
    for key in keys:
        value = value[key]
    return value


def nest(space: Space, values: Mapping[Keys, Any], keys: Keys = ()) -> Any:
    """The leaves' `values`, in dicts and tuples like those of `space`."""
    if keys in values:
        return values[keys]
    if isinstance(space, spaces.Dict):
        return {key: nest(part, values, (*keys, key)) for key, part in space.spaces.items()}
    assert isinstance(space, spaces.Tuple)
    return tuple(nest(part, values, (*keys, index)) for index, part in enumerate(space.spaces))
