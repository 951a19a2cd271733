"""`olaf network`."""

import json
import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from olaf.cli.options import Json
from olaf_core.errors import InputError, suggest

if TYPE_CHECKING:
    from olaf.network.state import Network

app = typer.Typer(
    help="Run an experiment's topology in Mininet, as root. Its state is kept in runs/network.",
    epilog="Example: sudo .venv/bin/olaf network up --config examples/tree.toml",
    no_args_is_help=True,
)


@app.command(epilog="Example: olaf network up --config examples/tree.toml --switch bmv2")
def up(
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An experiment file.", show_default=False)
    ] = None,
    switch: Annotated[
        str, typer.Option(metavar="KIND", help="bmv2, embedded, or auto: BMv2 if it is installed.")
    ] = "auto",
    program: Annotated[
        Path | None,
        typer.Option(metavar="JSON", help="Your own compiled P4 program.", show_default=False),
    ] = None,
    as_json: Json = False,
) -> None:
    """Build the network, install its tables, and leave it running."""
    from olaf.experiments.configuration import layered
    from olaf.network.lifecycle import bring_up
    from olaf.network.rights import require_root
    from olaf.network.state import NetworkFolder
    from olaf.network.tools import choose_switch, require_mininet

    experiment, kind = layered(config, {}), choose_switch(switch)
    require_root()
    require_mininet()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _show(bring_up(NetworkFolder(), experiment, kind, program), as_json)


@app.command(epilog="Example: olaf network down")
def down() -> None:
    """End the network, and clear what a crashed one left. Its logs stay."""
    from olaf.network.lifecycle import take_down
    from olaf.network.rights import require_root
    from olaf.network.state import NetworkFolder

    folder = NetworkFolder()
    if folder.is_kept or folder.state.exists():
        require_root()
    print("The network is down." if take_down(folder) else f"No network is up in {folder.path}.")


@app.command(epilog="Example: olaf network status")
def status(as_json: Json = False) -> None:
    """Show the switches, hosts and links."""
    from olaf.network.state import NetworkFolder

    _show(NetworkFolder().running(), as_json)


@app.command(epilog="Example: olaf network ping")
def ping(as_json: Json = False) -> None:
    """Ping every host from every other. Exits with 1 if any does not answer."""
    from olaf.network.description import describe_pings
    from olaf.network.ping import ping_all

    table = ping_all(_entered("ping"))
    print(json.dumps({"round_trip_ms": table}) if as_json else describe_pings(table))
    raise typer.Exit(int(any(None in row.values() for row in table.values())))


@app.command(epilog="Example: olaf network shell h1 -- ping -c 3 10.0.0.1")
def shell(
    node: Annotated[str, typer.Argument(help="A host or a switch.")],
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND]", help="Run this, and no shell.")
    ] = None,
) -> None:
    """Open a shell on a node, or run one command there."""
    prompt = ["env", f"PS1={node}:\\w# ", "bash", "--norc"]
    _become(_entered().pid_of(node), ["env", "--", *command] if command else prompt)


@app.command(epilog="Example: olaf network capture s1 -- -c 100 -w bottleneck.pcap udp")
def capture(
    node: Annotated[str, typer.Argument(help="A worker's host, or a switch.")],
    options: Annotated[
        list[str] | None, typer.Argument(metavar="[-- OPTIONS]", help="Passed on to tcpdump.")
    ] = None,
) -> None:
    """Run tcpdump on the link from a node towards the servers, at the node's end."""
    network = _entered("tcpdump")
    cables = network.layout.cables
    if node not in cables:
        raise InputError(f"no link leads up from '{node}'; {suggest(node, cables)}")
    tcpdump = ["tcpdump", "-n", "-l", "-U", "-i", cables[node].lower.interface]
    _become(network.pid_of(node), [*tcpdump, *(options or ())])


def _entered(*tools: str) -> "Network":
    from olaf.network.rights import require_root
    from olaf.network.state import NetworkFolder
    from olaf.network.tools import require

    network = NetworkFolder().running()
    require_root()
    require("mnexec", *tools)
    return network


def _become(pid: int, command: list[str]) -> NoReturn:
    from olaf.network.namespaces import inside

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    words = inside(pid, command)
    os.execvp(words[0], words)


def _show(network: "Network", as_json: bool) -> None:
    from olaf.network.description import describe, outline

    print(json.dumps(outline(network)) if as_json else describe(network))
