"""The timings so far, in a file that gets a line as each run ends."""

import math
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Literal

from pydantic import BaseModel

OLAF, FIRST_RUN = "olaf", "olaf-first-run"
NAMES = {
    OLAF: "OLAF",
    "sb3-ours": "SB3, OLAF's settings",
    "sb3-zoo": "SB3, RL Zoo's settings",
}


class Timing(BaseModel, frozen=True):
    """In seconds from the spawn. A run that missed the target or was stopped has only the first."""

    process_s: float
    confirmed_s: float | None = None
    trained_s: float | None = None
    """When the model that passed was made."""
    env_steps: int | None = None
    threads: int | None = None


class Record(BaseModel, frozen=True):
    format: Literal[1] = 1
    env: str
    contender: str
    seed: int
    timing: Timing


class Results:
    def __init__(self, path: Path) -> None:
        self._path = path
        lines = path.read_text().splitlines() if path.exists() else []
        records = (Record.model_validate_json(line) for line in lines)
        self._timings = {(r.env, r.contender, r.seed): r.timing for r in records}

    def of(self, env: str, contender: str) -> list[Timing]:
        return [timing for key, timing in self._timings.items() if key[:2] == (env, contender)]

    def of_every_seed(self, env: str, contender: str) -> list[Timing]:
        """A seed that was skipped counts as stopped at once, since it might have been quick."""
        timings = self.of(env, contender)
        skipped = 0 if contender == FIRST_RUN else len(self.of(env, OLAF)) - len(timings)
        return timings + [Timing(process_s=0)] * skipped

    def ensure(
        self, env: str, contender: str, seed: int, run: Callable[[], Timing], limit_s: float = 0
    ) -> Timing:
        """Runs only what the file lacks, or has only from a run that ended short of `limit_s`."""
        timing = self._timings.get(key := (env, contender, seed))
        if timing is None or (timing.confirmed_s is None and timing.process_s < limit_s):
            self._timings[key] = timing = run()
            record = Record(env=env, contender=contender, seed=seed, timing=timing)
            with self._path.open("a") as file:
                print(record.model_dump_json(exclude_none=True), file=file)
            print(*key, timing.model_dump_json(exclude_none=True), flush=True)
        return timing


def median_of(timings: list[Timing], figure: str = "confirmed_s") -> float:
    """A run that did not reach the target counts as endless."""
    return median(getattr(t, figure) if t.confirmed_s else math.inf for t in timings)


def least_median_s(timings: list[Timing]) -> float:
    """The median if every run that was stopped had been about to reach the target."""
    return median(timing.confirmed_s or timing.process_s for timing in timings)


def is_median_known(timings: list[Timing]) -> bool:
    return least_median_s(timings) == median_of(timings)
