"""The `olaf` command. Each command imports what it needs when it runs, so `--help` is instant."""

import sys
import traceback
from collections.abc import Callable
from functools import cache

import typer

from olaf.cli import (
    compare,
    compile,
    ctl,
    dissector,
    doctor,
    init,
    network,
    plan,
    policies,
    pulse,
    report,
    roles,
    sim,
    switch,
    train,
    verify,
)
from olaf_core.errors import InputError, RunError

app = typer.Typer(
    help="Asynchronous reinforcement learning that stays fresh on a congested network.",
    epilog="Example: olaf train CartPole-v1 --bottleneck 5mbit",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("init", epilog=init.EXAMPLE)(init.init)
app.command("train", epilog=train.EXAMPLE)(train.train)
app.command("eval", epilog=policies.EVAL_EXAMPLE)(policies.evaluate)
app.command("export", epilog=policies.EXPORT_EXAMPLE)(policies.export)
app.command("sim", epilog=sim.EXAMPLE)(sim.sim)
app.command("compare", epilog=compare.EXAMPLE)(compare.compare)
app.command("report", epilog=report.EXAMPLE)(report.report)
app.command("verify", epilog=verify.EXAMPLE)(verify.verify)
app.command("compile", epilog=compile.EXAMPLE)(compile.compile_p4)
app.command("dissector", epilog=dissector.EXAMPLE)(dissector.dissector)
app.command("plan", epilog=plan.EXAMPLE)(plan.plan)
app.command("doctor", epilog=doctor.EXAMPLE)(doctor.doctor)
app.add_typer(ctl.app, name="ctl")
app.add_typer(network.app, name="network")
app.add_typer(pulse.app, name="pulse")
app.add_typer(roles.app, name="role")
app.add_typer(switch.app, name="switch")


@cache
def command() -> Callable[..., object]:
    """Built once, so that roles that are forked from this process share it."""
    return typer.main.get_command(app)


def main() -> None:
    try:
        command()(prog_name="olaf")
    except (InputError, RunError) as error:
        if isinstance(error, RunError) and error.__cause__:
            traceback.print_exception(error.__cause__)  # It is the user's env or model that threw.
        print(f"olaf: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        if error.filename is None:
            raise
        print(f"olaf: {error.filename}: {error.strerror}; check the path", file=sys.stderr)
        sys.exit(2)
