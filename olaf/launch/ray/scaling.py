"""How many generators a job should have, by its buffer's backlog and its trajectories' age."""

from dataclasses import dataclass, replace

from olaf_core.experiment.scaling import ScalingSettings

_STARVED_FILL = 0.25
_SURPLUS_FILL = 0.5  # A backlog that fills just as it is taken has this mean.
_LEAST_WAIT = 2
_LONGEST_WAIT = 64


@dataclass(frozen=True)
class Load:
    """Means over one period."""

    fill: float
    """The backlog, as a share of that at which generators pause."""
    age_ms: float
    """How long trajectories had waited when workers took them."""


@dataclass(frozen=True)
class Size:
    generators: int
    surplus_periods: int = 0
    """In a row."""
    wait_periods: int = _LEAST_WAIT
    """Of surplus, before a removal."""
    before_removal: int | None = None
    """How many there were, if the last change was a removal."""


def resized(size: Size, load: Load, settings: ScalingSettings) -> Size:
    """Grows at once and by half; shrinks by a tenth, and only after a lasting surplus.

    A queue that is fed a little too fast fills, and one fed a little too slowly empties, so no
    number may hold it in between. A removal that starves the workers is therefore undone, and the
    next one waits twice as long.
    """
    if load.fill < _STARVED_FILL:
        return _grown(size, settings.max_generators or size.generators)
    if load.fill <= _SURPLUS_FILL and load.age_ms <= settings.max_age:
        return replace(size, surplus_periods=0)
    if size.surplus_periods + 1 < size.wait_periods:
        return replace(size, surplus_periods=size.surplus_periods + 1)
    return _shrunk(size, settings.min_generators)


def _grown(size: Size, most: int) -> Size:
    if size.before_removal is not None:
        return Size(size.before_removal, wait_periods=min(2 * size.wait_periods, _LONGEST_WAIT))
    more = size.generators + max(size.generators // 2, 1)
    return Size(min(more, most), wait_periods=size.wait_periods)


def _shrunk(size: Size, fewest: int) -> Size:
    fewer = max(size.generators - max(size.generators // 10, 1), fewest)
    if fewer >= size.generators:
        return size
    # Two removals in a row show that the load has changed, so the old caution no longer holds.
    wait_periods = size.wait_periods if size.before_removal is None else _LEAST_WAIT
    return Size(fewer, wait_periods=wait_periods, before_removal=size.generators)
