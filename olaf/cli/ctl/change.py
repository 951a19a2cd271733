"""`olaf ctl install`, `set` and `shell`."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from olaf.cli.ctl.target import Run, SwitchName, address_of, load_plan, plan_path
from olaf.cli.options import JobName, Json
from olaf_core.errors import InputError

if TYPE_CHECKING:
    from olaf_core.plan import Plan


def install(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="An experiment file for the plan.")
    ] = None,
    program: Annotated[
        Path | None, typer.Option(metavar="JSON", help="Switch to your own compiled P4 program.")
    ] = None,
    run: Run = None,
    as_json: Json = False,
) -> None:
    """Bring every switch to its plan, or to an experiment file. Only what differs is written.

    It also takes over a switch that is installed for another run, which other commands refuse.
    """
    from olaf_controller.changes import replace_program
    from olaf_core.program import Program

    def change(plan: "Plan") -> "Plan":
        plan = _with_experiment(plan, file) if file else plan
        return replace_program(plan, Program.at(program).json) if program else plan

    carry_out(run, change, as_json, take_over=True)


def set_(
    settings: Annotated[
        list[str],
        typer.Argument(
            metavar="KEY=VALUE...",
            help="mode, threshold, capacity, window, or any other key of the file's [queue]. "
            "The value `auto` means the default.",
        ),
    ],
    cluster: Annotated[
        int | None, typer.Option(metavar="N", help="Set one cluster's threshold or quota instead.")
    ] = None,
    job: JobName = None,
    run: Run = None,
    as_json: Json = False,
) -> None:
    """Change the queue's settings. What waits in it stays."""
    from olaf_controller.changes import set_cluster, set_queue

    values = dict(map(_key_and_value, settings))
    if cluster is not None:
        carry_out(run, lambda plan: set_cluster(plan, plan.job(job), cluster, values), as_json)
    elif job is not None:
        raise InputError("jobs share the queue's settings; leave --job out, or add --cluster")
    else:
        carry_out(run, lambda plan: set_queue(plan, values), as_json)


def shell(switch: SwitchName = "s1", run: Run = None) -> None:
    """Open p4runtime-shell on a switch, as its primary client."""
    import asyncio

    from olaf.tools.shell import exec_shell, shell_python
    from olaf_controller.connection import Connection
    from olaf_controller.ownership import check_ownership
    from olaf_core.program import DEVICE_ID, Program

    plan = load_plan(run)
    address = address_of(plan, switch)

    async def winning_id() -> int:
        async with Connection(address, Program.at(plan.program)) as client:
            await check_ownership(client, plan)
            async with client.turn() as stream:
                return stream.election_id + 1

    shell_python()  # It may have to be installed first, and the id should be fresh.
    exec_shell(address, DEVICE_ID, asyncio.run(winning_id()))


def carry_out(
    run: Path | None, change: Callable[["Plan"], "Plan"], as_json: bool, *, take_over: bool = False
) -> None:
    """Exits with 1 if a switch was out of reach."""
    import asyncio

    from olaf_controller.amend import amend
    from olaf_controller.plan_file import PlanFile

    path = plan_path(run)
    with redirect_stdout(sys.stderr):  # An env may print.
        result = asyncio.run(amend(PlanFile(path), change, take_over=take_over))
    lines = [f"Rewrote {path}."] * result.plan_changed
    for name, switch in result.switches.items():
        loaded = "program loaded, " * switch.program_loaded
        done = f"{loaded}{switch.updates} updates written" if switch.updates else "in step"
        lines.append(f"{name}: {switch.error or done}")
    lines += ["Nothing changed."] * (not result.changed)
    print(result.model_dump_json() if as_json else "\n".join(lines))
    if any(switch.error for switch in result.switches.values()):
        raise typer.Exit(1)


def _with_experiment(plan: "Plan", file: Path) -> "Plan":
    from olaf.experiments.configuration import layered
    from olaf.experiments.preparation import prepare
    from olaf_controller.changes import replace_experiment
    from olaf_controller.survey import server_status

    experiment, models = prepare(layered(file, {}))
    new = replace_experiment(plan, experiment, [model.shape for model in models])
    for job, shape in zip(plan.jobs, new.shapes, strict=True):
        if shape != job.sharding.shape and server_status(job):
            raise InputError(
                f"{file} has another model than {job.settings.label}, which is training; "
                "stop that first"
            )
    return new


def _key_and_value(setting: str) -> tuple[str, str]:
    key, equals, value = setting.partition("=")
    if not equals:
        raise InputError(f"'{setting}' is not KEY=VALUE; write it like mode=fifo")
    return key.strip().removeprefix("queue."), value.strip()
