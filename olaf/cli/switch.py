"""`olaf switch`: the embedded switch on its own, for any v1model program."""

import contextlib
import json
import re
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from olaf.cli.options import Json
from olaf.tools.tracing import TRACE_PERIOD_S, tracing
from olaf_core.errors import InputError
from olaf_core.limits import MAX_PROGRAM_BYTES, check_size

if TYPE_CHECKING:
    from olaf_switch import Port

app = typer.Typer(
    help="Run or test any v1model program on the embedded switch.",
    epilog="Example: olaf switch test router.json router.stf",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_DEFAULT_GRPC = "127.0.0.1:9559"

Program = Annotated[Path, typer.Argument(help="The BMv2 JSON file that p4c-bm2-ss wrote.")]
Grpc = Annotated[str, typer.Option(metavar="HOST:PORT", help="The P4Runtime address.")]
DeviceId = Annotated[int, typer.Option(min=0, max=(1 << 64) - 1, help="The P4Runtime device id.")]
Loops = Annotated[
    list[int] | None, typer.Option("--loop", metavar="N", help="Loop port N back on itself.")
]
Debug = Annotated[
    bool, typer.Option("--debug", help="Log each packet's parser states and table hits to stderr.")
]
Trace = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the same steps as JSON Lines.")
]


@app.command(epilog="Example: olaf switch run router.json --p4info router.txtpb -i 1@veth0")
def run(
    program: Program,
    p4info: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Without it, a controller must install a pipeline."),
    ] = None,
    interfaces: Annotated[
        list[str] | None,
        typer.Option("--interface", "-i", metavar="N@NAME", help="Attach port N to an interface."),
    ] = None,
    udp: Annotated[
        list[str] | None,
        typer.Option(metavar="N@HOST:PORT", help="Attach port N to a UDP socket."),
    ] = None,
    loops: Loops = None,
    cpu_port: Annotated[
        int | None, typer.Option(metavar="N", help="The port of packet-in and packet-out.")
    ] = None,
    grpc: Grpc = _DEFAULT_GRPC,
    device_id: DeviceId = 1,
    debug: Debug = False,
    trace: Trace = None,
) -> None:
    """Forward packets and serve P4Runtime until Ctrl-C. Repeat a port option for more ports."""
    from olaf_core.channels import server_credentials
    from olaf_switch import Datapath, Switch, UdpPort
    from olaf_switch.p4runtime import P4RuntimeServer, read_p4info

    ports = [*map(_interface_port, interfaces or ()), *map(_udp_port, udp or ())]
    with contextlib.ExitStack() as stack:
        with _as_input_error():
            switch = Switch(loop_ports=loops or (), cpu_port=cpu_port, trace=debug or bool(trace))
            server = P4RuntimeServer(switch, grpc, device_id, credentials=server_credentials(grpc))
            if p4info:
                schema = read_p4info(p4info)
                _load(program, lambda program_json: server.device.install(schema, program_json))
            else:
                _load(program, switch.load)
            flush_trace = stack.enter_context(tracing(switch, debug, trace))
            datapath = stack.enter_context(Datapath(switch, ports))
            stack.enter_context(server)
        signals: list[int] = []  # Only noted, so that a stop never cuts a trace short.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda received, _: signals.append(received))
        for port in (port for port in ports if isinstance(port, UdpPort)):
            print("port {} is UDP {}:{}".format(port.number, *datapath.address(port.number)))
        print(f"P4Runtime on {server.address}, device {device_id}", flush=True)
        while not signals:
            time.sleep(TRACE_PERIOD_S)
            flush_trace()
    print(", ".join(f"{count} {fate}" for fate, count in asdict(switch.stats()).items()))


@app.command("test", epilog="Example: olaf switch test router.json router.stf --debug")
def check(
    program: Program,
    stf: Annotated[Path, typer.Argument(help="Entries, packets and expectations, in p4c's STF.")],
    loops: Loops = None,
    debug: Debug = False,
    trace: Trace = None,
    as_json: Json = False,
) -> None:
    """Run an STF test. Exits with 1 if a packet or a counter is not as expected."""
    from olaf_switch import Switch
    from olaf_switch.stf import read_script, run_script

    with _as_input_error():
        switch = Switch(loop_ports=loops or (), trace=debug or bool(trace))
        check_size(stf, MAX_PROGRAM_BYTES, "an STF file")
        _load(program, switch.load)
        with tracing(switch, debug, trace):
            outcome = run_script(switch, read_script(stf))
    if as_json:
        print(json.dumps({"passed": outcome.passed, **asdict(outcome)}))
    else:
        for remark in (*outcome.notes, *outcome.failures):
            print(f"{stf}:{remark.line}: {remark.text}")
        verdict = "passed" if outcome.passed else "FAILED"
        print(f"{verdict}: {outcome.packets_sent} packets in, {outcome.packets_received} out")
    raise typer.Exit(0 if outcome.passed else 1)


@app.command(epilog="Example: olaf switch register flow_bytes --index 3")
def register(
    name: Annotated[str, typer.Argument(help="The register's name, or its last parts.")],
    index: Annotated[int | None, typer.Option(min=0, help="Only this element.")] = None,
    grpc: Grpc = _DEFAULT_GRPC,
    device_id: DeviceId = 1,
    as_json: Json = False,
) -> None:
    """Read a register of a running embedded switch."""
    from olaf_core.channels import open_channel
    from olaf_switch.p4runtime.remote import read_register

    with _as_input_error():
        full_name, values = read_register(grpc, device_id, name, open_channel)
    if index is not None and index >= len(values):
        raise InputError(f"{full_name} has {len(values)} elements; give a lower --index")
    chosen = dict(enumerate(values)) if index is None else {index: values[index]}
    if as_json:
        print(json.dumps({"register": full_name, "values": list(chosen.values())}))
    else:
        print("\n".join(f"{full_name}[{at}] = {value}" for at, value in chosen.items()))


@contextlib.contextmanager
def _as_input_error() -> Iterator[None]:
    from olaf_switch import SwitchError

    try:
        yield
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise InputError(f"{where}{error.strerror or error}") from error
    except (SwitchError, ValueError) as error:
        raise InputError(str(error)) from error


def _load(program: Path, load: Callable[[bytes], None]) -> None:
    from olaf_switch import SwitchError

    if program.suffix == ".p4":
        raise InputError(f"{program} is P4 source; run `olaf compile` on it, and give the JSON")
    check_size(program, MAX_PROGRAM_BYTES, "a compiled program")
    try:
        load(program.read_bytes())
    except SwitchError as error:
        raise InputError(f"{program}: {error}") from error


def _interface_port(text: str) -> "Port":
    from olaf_switch import InterfacePort

    number, name = _parts(r"(\d+)@(.+)", text, "-i 1@veth0")
    return InterfacePort(int(number), name)


def _udp_port(text: str) -> "Port":
    from olaf_switch import UdpPort

    number, host, port = _parts(r"(\d+)@(?:([^:]+):)?(\d+)", text, "--udp 2@127.0.0.1:9000")
    if int(port) > 0xFFFF:
        raise InputError(f"--udp {text}: UDP ports go up to 65535")
    return UdpPort(int(number), (host or "127.0.0.1", int(port)))


def _parts(pattern: str, text: str, example: str) -> Sequence[str]:
    if found := re.fullmatch(pattern, text):
        return found.groups()
    raise InputError(f"{text!r} is not a port; write it like {example}")
