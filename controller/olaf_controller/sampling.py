"""Samples each job's segment rates, queue use and learning, at intervals."""

from collections.abc import Iterator
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

from olaf_controller.counters import CounterReader, with_sums
from olaf_controller.survey import server_status
from olaf_core.plan import JobPlan, Plan

Sample = dict[str, Any]
_Counts = dict[int, dict[str, int]]

_RATES = ("received", "departed", "merged", "replaced", "dropped")


def samples(plan: Plan, reader: CounterReader, every_s: float) -> Iterator[list[Sample]]:
    """Outlasts the switch, if it answers at first. Figures that are not known are None."""
    before: _Counts = _read(plan, reader)
    started_s = before_s = monotonic()
    while True:
        sleep(every_s)
        now: _Counts = {}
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


def _read(plan: Plan, reader: CounterReader) -> _Counts:
    by_job = reader.by_job()
    return {job.number: with_sums(by_job[job.number]) for job in plan.jobs}


def _flow(before: dict[str, int] | None, now: dict[str, int] | None, seconds: float) -> Sample:
    rates: Sample = {f"{name}_per_s": None for name in _RATES}
    if before and now and now["received"] >= before["received"]:  # A restart zeroes the counters.
        rates = {f"{name}_per_s": (now[name] - before[name]) / seconds for name in _RATES}
    return rates | {"waiting": now["waiting"] if now else None}


def _learning(job: JobPlan) -> Sample:
    status = server_status(job)
    return {name: getattr(status, name, None) for name in ("version", "env_steps", "reward")}
