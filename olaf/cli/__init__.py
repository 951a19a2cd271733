"""The `olaf` command. Each command imports what it needs when it runs, so `--help` is instant."""

import sys

import typer

from olaf_core.errors import InputError, RunError

app = typer.Typer(
    help="Asynchronous reinforcement learning that stays fresh on a congested network.",
    epilog="Example: olaf train CartPole-v1 --bottleneck 5mbit",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    try:
        app(prog_name="olaf")
    except (InputError, RunError) as error:
        print(f"olaf: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
