"""`olaf ctl`: looks at a running network, and changes it."""

import typer

from olaf.cli.ctl import change, look, membership, watch

app = typer.Typer(
    help="Look at a running network or training run, and change it.",
    epilog="Example: olaf ctl set mode=fifo --run runs/cartpole",
    no_args_is_help=True,
)
app.command(epilog="Example: olaf ctl status --run runs/cartpole")(look.status)
app.command(epilog="Example: olaf ctl watch --every 0.5")(watch.watch)
app.command(epilog="Example: olaf ctl counters --json")(look.counters)
app.command(epilog="Example: olaf ctl queue --limit 10")(look.queue)
app.command(epilog="Example: olaf ctl install examples/cartpole.toml")(change.install)
app.command("set", epilog="Example: olaf ctl set threshold=5% window=auto")(change.set_)
app.command(epilog="Example: olaf ctl shell --switch s1")(change.shell)
app.add_typer(membership.add, name="add")
app.add_typer(membership.remove, name="remove")
