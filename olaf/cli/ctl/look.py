"""`olaf ctl status`, `counters` and `queue`."""

import json
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from olaf.cli.ctl.target import Run, SwitchName, address_of, load_plan
from olaf.cli.options import Json
from olaf_core.errors import InputError

if TYPE_CHECKING:
    from olaf_controller.peek import QueueContents
    from olaf_controller.survey import JobSurvey, SwitchSurvey


def status(run: Run = None, as_json: Json = False) -> None:
    """Show switches, servers, clusters and workers. Exits with 1 if a switch is not in step."""
    import asyncio

    from olaf_controller.survey import survey

    found = asyncio.run(survey(load_plan(run)))
    parts = ["\n".join(_switch_line(name, switch) for name, switch in found.switches.items())]
    parts += [_job_lines(label, job) for label, job in found.jobs.items()]
    print(found.model_dump_json() if as_json else "\n\n".join(parts))
    if any(switch.state != "in step" for switch in found.switches.values()):
        raise typer.Exit(1)


def counters(switch: SwitchName = "s1", run: Run = None, as_json: Json = False) -> None:
    """Show a switch's counters since its program was loaded, for each job and in all."""
    from olaf_controller.counters import CounterReader, total_of, with_sums
    from olaf_core.program import Program

    plan = load_plan(run)
    with closing(CounterReader(address_of(plan, switch), Program.at(plan.program))) as reader:
        by_job = reader.by_job()
    jobs = {job.settings.label: with_sums(by_job[job.number]) for job in plan.jobs}
    total = total_of(by_job)
    rows = [[name, *(job[name] for job in jobs.values()), total[name]] for name in total]
    print(
        json.dumps({"switch": switch, "total": total, "jobs": jobs})
        if as_json
        else _table(["", *jobs, "total"], rows)
    )


def queue(
    limit: Annotated[int, typer.Option(metavar="N", help="List at most so many segments.")] = 64,
    switch: SwitchName = "s1",
    run: Run = None,
    as_json: Json = False,
) -> None:
    """List the segments that wait in a switch's queue, the next to leave first."""
    import asyncio

    from olaf_controller.connection import Connection
    from olaf_controller.peek import read_queue
    from olaf_core.program import Program

    if limit < 0:
        raise InputError(f"--limit {limit}: give 0 or more")
    plan = load_plan(run)

    async def read() -> "QueueContents":
        async with Connection(address_of(plan, switch), Program.at(plan.program)) as client:
            return await read_queue(client, limit)

    contents = asyncio.run(read())
    print(contents.model_dump_json() if as_json else _queue_lines(contents, plan.capacity))


def _switch_line(name: str, switch: "SwitchSurvey") -> str:
    line = f"{name} at {switch.address}: {switch.state}"
    if switch.updates_due:
        line += f" by {switch.updates_due} updates"
    if switch.epoch:
        window = " to ".join(dict.fromkeys(map(str, (switch.min_window, switch.max_window))))
        half = f" ({switch.combine} alone)" if switch.combine else ""
        line += f"; mode {switch.mode}{half}, {switch.capacity} slots, window {window}"
        line += f", epoch {switch.epoch}"
    needs_install = switch.state in ("out of step", "not loaded")
    return line + "; run `olaf ctl install`" * needs_install


def _job_lines(label: str, job: "JobSurvey") -> str:
    state = "no answer"
    if job.version is not None:
        state = f"version {job.version:,}, {job.env_steps:,} env steps"
    clusters = [
        [
            cluster.number,
            cluster.threshold if cluster.threshold == "off" else f"{100 * cluster.threshold:g}%",
            cluster.quota,
            "removed" if cluster.removed else "admitted",
        ]
        for cluster in job.clusters
    ]
    workers = [[w.number, w.cluster, w.address, w.state] for w in job.workers]
    return "\n".join(
        [
            f"{label}, server at {job.server}: {state}",
            _table(["cluster", "threshold", "quota", "state"], clusters),
            _table(["worker", "cluster", "address", "state"], workers),
        ]
    )


def _queue_lines(contents: "QueueContents", capacity: int) -> str:
    pointers = ("read_ptr", "append_out_addr", "write_ptr", "append_available_addr")
    columns = ("job", "cluster", "shard", "worker", "contributors", "mean_reward", "version")
    rows = [[getattr(segment, name) for name in columns] for segment in contents.segments]
    lines = [
        f"{contents.waiting} of {capacity} slots in use; "
        f"{contents.in_flight} in flight, in a window of {contents.window}",
        ", ".join(f"{name} {getattr(contents, name)}" for name in pointers),
    ]
    return "\n".join(lines + [_table(columns, rows)] * bool(rows))


def _table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Plain text, which reads the same in a terminal and in a pipe."""
    cells = [list(titles), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.1f}"
    return "-" if value is None else str(value)
