"""`olaf switch`, as a user calls it."""

import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from olaf.cli.switch import app
from olaf_core.errors import InputError

PROGRAM = Path(__file__).parents[1] / "p4runtime" / "programs" / "entities.json"
P4INFO = PROGRAM.with_suffix(".txtpb")


def olaf_switch(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def script(tmp_path):
    def write(text):
        (tmp_path / "test.stf").write_text(text)
        return tmp_path / "test.stf"

    return write


@pytest.mark.parametrize(("result", "status"), [("d5", 0), ("00", 1)])
def test_the_verdict_is_the_exit_status_and_the_only_json_on_stdout(script, result, status):
    stf = script(f"packet 0 05 0000 00\nexpect 1 05 0000 {result}")
    ran = olaf_switch("test", PROGRAM, stf, "--json", "--debug")
    report = json.loads(ran.stdout)
    assert (ran.exit_code, report["passed"]) == (status, not status)
    assert [failure["line"] for failure in report["failures"]] == [2] * status
    assert "table Probe.keyless" in ran.stderr


def test_a_failure_is_printed_with_its_file_and_line(script):
    stf = script("packet 0 05 0000 00\nexpect 1 06")
    assert f"{stf}:2: the packet on port 1 differs" in olaf_switch("test", PROGRAM, stf).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["test", "absent.json", P4INFO], "absent.json: No such file"),
        (["test", PROGRAM.with_suffix(".p4"), P4INFO], "is P4 source"),
        (["test", P4INFO, P4INFO], "entities.txtpb: the program's JSON is malformed"),
        (["test", PROGRAM, P4INFO], r"entities.txtpb:\d+: unknown command"),
        (["run", PROGRAM, "-i", "veth0"], "write it like -i 1@veth0"),
        (["run", PROGRAM, "--udp", "1@127.0.0.1"], "write it like --udp"),
        (["run", PROGRAM, "--loop", "512"], "ports are numbered 0 to 511"),
        (["run", PROGRAM, "--grpc", "0", "--p4info", PROGRAM], "not a P4Info"),
        (["run", PROGRAM, "--grpc", "0", "--udp", "1@0", "--loop", "1"], "already in use"),
    ],
)
def test_bad_input_is_one_line(arguments, message):
    with pytest.raises(InputError, match=message) as caught:
        olaf_switch(*arguments)
    assert "\n" not in str(caught.value)


def test_reading_a_register_where_no_switch_runs_says_so():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no switch answers"):
            olaf_switch("register", "cells", "--grpc", f"127.0.0.1:{silent.getsockname()[1]}")


def test_a_running_switch_traces_packets_shows_registers_and_stops_on_ctrl_c(tmp_path):
    trace = tmp_path / "trace.jsonl"
    command = [sys.executable, "-c", "from olaf.cli.switch import app; app()", "run", PROGRAM]
    command += ["--p4info", P4INFO, "--grpc", "0", "--udp", "2@0", "--trace", trace, "--debug"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, **pipes) as switch,
        socket.socket(type=socket.SOCK_DGRAM) as host,
    ):
        try:
            udp_port = int(switch.stdout.readline().rpartition(":")[2])
            address = switch.stdout.readline().split()[2].rstrip(",")
            host.sendto(b"hello", ("127.0.0.1", udp_port))
            assert any("ingress, port 2" in line for line in switch.stderr)
            shown = olaf_switch("register", "cells", "--grpc", address, "--json")
            assert json.loads(shown.stdout) == {"register": "Probe.cells", "values": [0] * 4}
        finally:
            switch.send_signal(signal.SIGINT)
        assert switch.wait(timeout=30) == 0
        assert switch.stdout.read().startswith("1 received")
    assert {"state": "start"} in json.loads(trace.read_text().splitlines()[0])["steps"]
