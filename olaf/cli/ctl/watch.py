"""`olaf ctl watch`."""

import itertools
import json
from collections.abc import Iterator
from contextlib import closing, suppress
from time import monotonic, sleep
from typing import TYPE_CHECKING, Annotated, Any

import typer

from olaf.cli.ctl.target import Run, SwitchName, address_of, load_plan
from olaf.cli.options import Json
from olaf_core.errors import InputError

if TYPE_CHECKING:
    from olaf_controller.counters import CounterReader
    from olaf_core.plan import JobPlan, Plan

Sample = dict[str, Any]
Counts = dict[int, dict[str, int]]

_RATES = ("received", "departed", "merged", "replaced", "dropped")
_COLUMNS = ("seconds", *(f"{name}_per_s" for name in _RATES), "waiting", "version", "reward")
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
    from olaf_core.program import Program

    if not 0.05 <= every <= 3600:
        raise InputError(f"--every {every:g}: give from 0.05 to 3600 seconds")
    if count is not None and count < 1:
        raise InputError(f"--count {count}: give 1 or more")
    plan, kept = load_plan(run), []
    reader = CounterReader(address_of(plan, switch), Program.at(plan.program))
    with closing(reader), suppress(KeyboardInterrupt):
        for tick, samples in enumerate(itertools.islice(_samples(plan, reader, every), count)):
            if as_json:
                kept += samples
            else:
                lines = ["  ".join([*_TITLES, "job"])] * (tick == 0) + list(map(_line, samples))
                print("\n".join(lines), flush=True)
    if as_json:
        print(json.dumps({"switch": switch, "samples": kept}))


def _samples(plan: "Plan", reader: "CounterReader", every_s: float) -> Iterator[list[Sample]]:
    """Outlasts the switch, if it answers at first. Figures that are not known are None."""
    before: Counts = _read(plan, reader)
    started_s = before_s = monotonic()
    while True:
        sleep(every_s)
        now: Counts = {}
        with suppress(ConnectionError):
            now = _read(plan, reader)
        now_s = monotonic()
        yield [
            {"job": job.settings.label, "seconds": now_s - started_s}
            | _flow(before.get(job.number), now.get(job.number), now_s - before_s)
            | _learning(job)
            for job in plan.jobs
        ]
        before, before_s = now, now_s


def _read(plan: "Plan", reader: "CounterReader") -> Counts:
    from olaf_controller.counters import with_sums

    by_job = reader.by_job()
    return {job.number: with_sums(by_job[job.number]) for job in plan.jobs}


def _flow(before: dict[str, int] | None, now: dict[str, int] | None, seconds: float) -> Sample:
    rates: Sample = {f"{name}_per_s": None for name in _RATES}
    if before and now and now["received"] >= before["received"]:  # A restart zeroes the counters.
        rates = {f"{name}_per_s": (now[name] - before[name]) / seconds for name in _RATES}
    return rates | {"waiting": now["waiting"] if now else None}


def _learning(job: "JobPlan") -> Sample:
    from olaf_controller.survey import server_status

    status = server_status(job)
    return {name: getattr(status, name, None) for name in ("version", "env_steps", "reward")}


def _line(sample: Sample) -> str:
    figures = (
        "-" if sample[column] is None else f"{sample[column]:.{int(column == 'seconds')}f}"
        for column in _COLUMNS
    )
    return "  ".join([*map(str.rjust, figures, map(len, _TITLES)), sample["job"]])
