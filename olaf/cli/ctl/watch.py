"""`olaf ctl watch`."""

import itertools
import json
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from olaf.cli.ctl.target import Run, SwitchName, address_of, load_plan
from olaf.cli.options import Json
from olaf_core.errors import InputError

if TYPE_CHECKING:
    from olaf_controller.sampling import Sample

_COLUMNS = (
    "seconds", "received_per_s", "departed_per_s", "merged_per_s", "replaced_per_s",
    "dropped_per_s", "waiting", "version", "reward",
)  # fmt: skip
_TITLES = [column.replace("_per_s", "/s") for column in _COLUMNS]


def watch(
    every: Annotated[float, typer.Option(metavar="SECONDS", help="Time between samples.")] = 1.0,
    count: Annotated[
        int | None, typer.Option(metavar="N", help="Stop after so many, and not at Ctrl-C.")
    ] = None,
    switch: SwitchName = "s1",
    run: Run = None,
    as_json: Json = False,
) -> None:
    """Print each job's segment rates, queue use and reward, live. With --json, all at the end."""
    from olaf_controller.counters import CounterReader
    from olaf_controller.sampling import samples
    from olaf_core.program import Program

    if not 0.05 <= every <= 3600:
        raise InputError(f"--every {every:g}: give from 0.05 to 3600 seconds")
    if count is not None and count < 1:
        raise InputError(f"--count {count}: give 1 or more")
    plan, kept = load_plan(run), []
    reader = CounterReader(address_of(plan, switch), Program.at(plan.program))
    with closing(reader), suppress(KeyboardInterrupt):
        for tick, taken in enumerate(itertools.islice(samples(plan, reader, every), count)):
            if as_json:
                kept += taken
            else:
                lines = ["  ".join([*_TITLES, "job"])] * (tick == 0) + list(map(_line, taken))
                print("\n".join(lines), flush=True)
    if as_json:
        print(json.dumps({"switch": switch, "samples": kept}))


def _line(sample: "Sample") -> str:
    figures = (
        "-" if sample[column] is None else f"{sample[column]:.{int(column == 'seconds')}f}"
        for column in _COLUMNS
    )
    return "  ".join([*map(str.rjust, figures, map(len, _TITLES)), sample["job"]])
