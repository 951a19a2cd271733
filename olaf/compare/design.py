"""What a comparison will run: from a file and flags to the experiment of every single run."""

import itertools
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from importlib.metadata import version
from operator import getitem
from pathlib import Path
from typing import Any, get_args

import xxhash

from olaf.compare.results import Point, Values
from olaf.compare.wording import assignment
from olaf.experiments.configuration import layered_over, nested
from olaf.sim.run import plan_for
from olaf_core.experiment import Experiment, Job
from olaf_core.experiment.comparison import ComparisonSettings, ContenderSettings
from olaf_core.experiment.files import Table
from olaf_core.experiment.queue import Mode
from olaf_core.experiment.topology import ROOT
from olaf_core.program import Program

_PERIOD = "queue.period"
_MULTIPLE = re.compile(r"(\d*\.?\d+)x")
# A job's keys that came after the first release. They count only if they are not at their
# defaults, or no run of an older comparison would be known again.
_LATER_KEYS = ("generators", "device", "generation", "buffer", "scaling", "server.store_keep")


@dataclass(frozen=True)
class Setup:
    """All that decides the result of a run."""

    experiment: Table
    program: Program

    @property
    def key(self) -> str:
        jobs = [_without(job, _later_defaults()) for job in self.experiment["jobs"]]
        return digest_of([_release(), _digest(self.program), self.experiment | {"jobs": jobs}])


@dataclass(frozen=True)
class Entry:
    """One contender at one point, before tuning."""

    point: Point
    contender: ContenderSettings
    program: Program
    table: Table
    config: Path | None
    layers: Mapping[str, Table]
    """What flags, the point and the contender lay over the file, by their names in messages."""

    @property
    def title(self) -> str:
        return self.contender.name + (f" at {self.point.name}" if self.point.name else "")

    def experiment(self, values: Values) -> Experiment:
        """A tuned period such as "2x" is a multiple of this point's own."""
        if multiple := _MULTIPLE.fullmatch(str(values.get(_PERIOD))):
            values = {key: value for key, value in values.items() if key != _PERIOD}
            if (factor := float(multiple[1])) != 1:
                period_us = plan_for(self.experiment(values), self.program.json).period_us(ROOT)
                values[_PERIOD] = f"{factor * period_us / 1000:.4g}ms"
        tuned = {origin(self.config, f"tuning '{self.contender.name}'"): nested(values)}
        return layered_over(self.table, origin(self.config), {**self.layers, **tuned})

    def setup(self, values: Values, seed: int) -> Setup:
        settings = self.experiment(values).model_dump(
            mode="json", exclude_none=True, exclude={"compare", "verify"}
        )
        return Setup(settings | {"seed": seed}, self.program)


def origin(config: Path | None, part: str = "") -> str:
    """What a message calls a comparison, or a part of one. Flags alone have no file to name."""
    return ": ".join(str(each) for each in (config, part) if each) or "the defaults"


def points_of(settings: ComparisonSettings) -> list[tuple[Point, Values]]:
    """Each with its settings. There is always one, which may have no name."""
    points = []
    for name, changes in [(point.name, point.set) for point in settings.points] or [("", {})]:
        for row in itertools.product(*settings.sweep.values()):
            swept = dict(zip(settings.sweep, row, strict=True))
            parts = [name] * bool(name) + [assignment(*pair) for pair in swept.items()]
            point = Point(name=", ".join(parts), group=", ".join(parts[:-1]), swept=swept)
            points.append((point, changes | swept))
    return points


def changes_of(contender: ContenderSettings) -> Values:
    mode: Values = {"queue.mode": contender.name} if contender.name in get_args(Mode) else {}
    return mode | contender.set


def choices_of(
    contender: ContenderSettings, shared: Mapping[str, Sequence[Any]], given: Collection[str]
) -> dict[str, Sequence[Any]]:
    """Its own keys come first, since a short search gets furthest with the first.

    Only those may override the keys that flags and points have `given`.
    """
    fixed = {*given, *changes_of(contender)}
    others = {key: values for key, values in shared.items() if key not in fixed}
    return {**contender.tune, **{k: v for k, v in others.items() if k not in contender.tune}}


def digest_of(parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True).encode())[:20]


def _without(table: Table, defaults: Table) -> Table:
    """Less the values that `defaults` has, by dotted key."""
    kept = dict(table)
    for path, default in defaults.items():
        key, _, inner = path.partition(".")
        if inner:
            kept[key] = _without(kept[key], {inner: default})
        elif kept[key] == default:
            del kept[key]
    return kept


@cache
def _later_defaults() -> Table:
    job = Job().model_dump(mode="json", exclude_none=True)
    return {path: reduce(getitem, path.split("."), job) for path in _LATER_KEYS}


@cache
def _digest(program: Program) -> str:
    files: list[Path] = [program.json, program.p4info]
    return xxhash.xxh3_128_hexdigest(b"".join(path.read_bytes() for path in files))


@cache
def _release() -> str:
    return version("olaf-rl")
