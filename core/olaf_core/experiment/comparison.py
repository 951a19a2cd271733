"""The settings of a comparison: who contends, at which points, on which seeds, tuned how."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from olaf_core.experiment.base import AnyCase, Settings

MAX_SEEDS = 10_000


def dotted(table: Any) -> Any:
    """TOML reads a dotted key as nested tables unless it is quoted. Both mean the same here."""
    if not isinstance(table, Mapping):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in dotted(value).items()}
        else:
            flat[key] = value
    return {key.removeprefix("jobs."): value for key, value in flat.items()}


def _leaves_the_seed(table: dict[str, Any]) -> dict[str, Any]:
    for key in table:
        if key.partition(".")[0] in ("seed", "compare"):
            raise ValueError(f"'{key}' must be the same throughout a comparison; remove it")
    return table


def _dotted_lists(given: Any) -> Any:
    if not isinstance(table := dotted(given), dict):
        return given
    for key, values in table.items():
        if not isinstance(values, list) or not values:
            raise ValueError(f"'{key}' needs a list of values, in [brackets]")
        if any(value in values[:at] for at, value in enumerate(values)):
            raise ValueError(f"'{key}' lists a value twice; remove one")
    return table


Changes = Annotated[dict[str, JsonValue], BeforeValidator(dotted), AfterValidator(_leaves_the_seed)]
Choices = Annotated[
    dict[str, list[JsonValue]], BeforeValidator(_dotted_lists), AfterValidator(_leaves_the_seed)
]
Objective = Literal["seconds", "env_steps", "mean_reward", "aom_ms", "silence_ms", "loss"]


class ContenderSettings(Settings):
    """One of the things compared. A mode of the queue can be written as its name alone."""

    name: str = Field(min_length=1)
    """What results call it. The name of a mode also sets `queue.mode`."""
    set: Changes = Field(default_factory=dict)
    """Its own settings, by dotted key, such as `{ "queue.mode" = "fifo" }`. They are not tuned."""
    program: str | None = None
    """Your own compiled P4 program, relative to the experiment file."""
    tune: Choices = Field(default_factory=dict)
    """Lists of values to tune over, beside or in place of those in `compare.tuning.values`."""
    seeds: int | None = Field(None, ge=1, le=MAX_SEEDS)
    """Its reporting seeds, if not `compare.seeds`."""

    @model_validator(mode="before")
    @classmethod
    def _name_or_table(cls, contender: Any) -> Any:
        return {"name": contender} if isinstance(contender, str) else contender


class PointSettings(Settings):
    """A named situation in which all contenders run."""

    name: str = Field(min_length=1)
    """What results call it."""
    set: Changes = Field(default_factory=dict)
    """Its settings, by dotted key."""


class TuningSettings(Settings):
    """How each contender's settings are chosen, on seeds that are never reported."""

    trials: int = Field(10, ge=0, le=10_000)
    """The most combinations of values that each contender may try. 0 turns tuning off."""
    seeds: int = Field(3, ge=1, le=MAX_SEEDS)
    """Runs in each trial."""
    values: Choices = Field(default_factory=dict)
    """Lists of values by dotted key, for every contender. Put the likeliest value first."""
    once_at: str | None = None
    """Tune only at the point of this name, and use its winners at all. By default, at each."""


class PinnedSettings(Settings):
    """The winner of an earlier tuning, which is then not repeated."""

    contender: str
    """Whose it is."""
    point: str | None = None
    """Where it holds. By default, at every point."""
    set: Changes = Field(default_factory=dict)
    """The winning values."""


class ComparisonSettings(Settings):
    """What `olaf compare` runs: each contender, at each point, on each seed."""

    seeds: int = Field(10, ge=1, le=MAX_SEEDS)
    """How many seeds are reported, counting up from `seed`."""
    baseline: str | None = None
    """The contender that ratios refer to. By default the last that is a `fifo`, or the first."""
    metric: Annotated[Objective, AnyCase] | None = None
    """The headline, which tuning improves. By default `seconds`; `mean_reward` if training has a
    fixed length; `aom_ms` if nothing learns."""
    sweep: Choices = Field(default_factory=dict)
    """Lists of values by dotted key. Each combination, at each of `points`, is a point."""
    points: tuple[PointSettings, ...] = ()
    contenders: tuple[ContenderSettings, ...] = ()
    """By default every mode, and `fifo` at its best length, all tuned."""
    tuning: TuningSettings = TuningSettings()
    pinned: tuple[PinnedSettings, ...] = ()

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        for kind, named in (("contenders", self.contenders), ("points", self.points)):
            names = [one.name for one in named]
            for name in names:
                if names.count(name) > 1:
                    raise ValueError(f"two {kind} are called '{name}'; rename one")
        return self
