"""Checks table keys, and gives each one spelling."""

from collections.abc import Sequence
from dataclasses import astuple

from olaf_switch.control.calls import check_fits
from olaf_switch.entries import Exact, Lpm, Match, Range, Ternary
from olaf_switch.errors import InvalidArgumentError
from olaf_switch.program import KeySpec, TableSpec

Key = tuple[Match | None, ...]

_TYPES = {"exact": Exact, "lpm": Lpm, "ternary": Ternary, "optional": Ternary, "range": Range}


def normalise(table: TableSpec, key: Sequence[Match | None]) -> Key:
    """Bits that do not count are cleared, and a match of anything becomes None."""
    if len(key) != len(table.keys):
        names = ", ".join(spec.name for spec in table.keys)
        raise InvalidArgumentError(f"the key of {table.name} is ({names}), not {tuple(key)}")
    return tuple(map(_normalise_field, table.keys, key))


def _normalise_field(spec: KeySpec, match: Match | None) -> Match | None:
    if match is None and spec.kind != "exact":
        return None
    if match is None or not isinstance(match, _TYPES[spec.kind]):
        raise InvalidArgumentError(f"{spec.name} takes {_TYPES[spec.kind].__name__}, not {match}")
    _check_numbers(spec, match)
    value, mask = value_and_mask(spec, match)
    match match:
        case Lpm(_, prefix_len):
            return Lpm(value, prefix_len) if mask else None
        case Ternary():
            return Ternary(value, mask) if mask else None
        case Range():
            return None if match == whole_range(spec) else match
        case Exact():
            return match


def _check_numbers(spec: KeySpec, match: Match) -> None:
    for number in (match.value,) if isinstance(match, Lpm) else astuple(match):
        check_fits(spec.name, number, spec.width)
    if isinstance(match, Lpm) and not 0 <= match.prefix_len <= spec.width:
        raise InvalidArgumentError(f"{spec.name} has no prefix of {match.prefix_len} bits")
    if isinstance(match, Range) and match.low > match.high:
        raise InvalidArgumentError(f"the range of {spec.name} is empty: {match}")


def whole_range(spec: KeySpec) -> Range:
    return Range(0, (1 << spec.width) - 1)


def value_and_mask(spec: KeySpec, match: Match | None) -> tuple[int, int]:
    every_bit = (1 << spec.width) - 1
    match match:
        case Exact(value):
            return value, every_bit
        case Lpm(value, prefix_len):
            mask = every_bit ^ (every_bit >> prefix_len)
            return value & mask, mask
        case Ternary(value, mask):
            return value & mask, mask
        case _:
            return 0, 0
