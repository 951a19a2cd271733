"""What all settings share: they are frozen, know their keys, and read quantities with units."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator
from pydantic.fields import FieldInfo

from olaf_core.errors import suggest

_QUANTITY = re.compile(r"\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*(\S*)\s*", re.IGNORECASE)
_BITS_PER_SECOND = {
    prefix + unit: factor
    for prefix, factor in {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}.items()
    for unit in ("bit", "bit/s", "bps")
}
_MILLISECONDS = {"us": 1e-3, "ms": 1.0, "s": 1e3, "min": 6e4}
_LONGEST_MS = 1e12


class Settings(BaseModel):
    """One table of an experiment file. A field's docstring is its line in the reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys_and_booleans_as_numbers(cls, table: Any) -> Any:
        if isinstance(table, Mapping):
            for key, value in table.items():
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'; {suggest(key, cls.model_fields)}")
                if isinstance(value, bool) and _is_number(cls.model_fields[key]):
                    raise ValueError(f"`{key}` is {str(value).lower()}; give it a number")
        return table


def _is_number(field: FieldInfo) -> bool:
    """pydantic would read true as 1."""
    return field.annotation in (int, float, int | None, float | None)


def _quantity(value: object, units: Mapping[str, float], expected: str) -> float:
    match = _QUANTITY.fullmatch(str(value))
    try:
        if match and (match[2] or float(match[1])):
            return float(match[1]) * units[match[2].lower()]
        if match:
            return 0.0
    except (KeyError, ValueError):
        pass
    raise ValueError(f"{value!r} is not {expected}")


def _rate_bps(value: object) -> float:
    if str(value).lower() == "unlimited":
        return math.inf
    if re.search(r"B(ps|/s)\s*$", str(value)):
        raise ValueError(f"{value!r} reads as bytes per second; give bits, such as '80mbit'")
    rate_bps = _quantity(
        value, _BITS_PER_SECOND, "a rate; write '10mbit', '500kbit' or 'unlimited'"
    )
    if rate_bps < 10e3:
        raise ValueError(f"{value!r} is too slow to train on; the least is '10kbit'")
    return rate_bps


def _duration_ms(value: object) -> float:
    ms = _quantity(value, _MILLISECONDS, "a time; write it with a unit, such as '20ms' or '1s'")
    if ms > _LONGEST_MS:
        raise ValueError(f"{value!r} is more than 30 years; write a shorter time")
    return ms


def parse_share(value: object) -> float:
    share = _quantity(value, {"": 1.0, "%": 0.01}, "a share; write 0.05 or '5%'")
    if not 0 <= share <= 1:
        raise ValueError(f"{value!r} is not between 0 and 1; write 0.05 or '5%'")
    return share


def _write_rate(rate_bps: float) -> str:
    return "unlimited" if math.isinf(rate_bps) else f"{rate_bps / 1e6:.12g}mbit"


def _write_duration(ms: float) -> str:
    return f"{ms / 1000:.12g}s" if ms and ms % 1000 == 0 else f"{ms:.12g}ms"


RateBps = Annotated[
    float, Field(allow_inf_nan=True), BeforeValidator(_rate_bps), PlainSerializer(_write_rate)
]
DurationMs = Annotated[
    float, Field(ge=0), BeforeValidator(_duration_ms), PlainSerializer(_write_duration)
]
Share = Annotated[float, BeforeValidator(parse_share)]
AnyCase = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
