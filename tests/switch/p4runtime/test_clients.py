"""Other people's clients, which share no code with the server."""

import asyncio
import subprocess
import sys

import finsy
import pytest

from olaf.tools import shell
from olaf_core.errors import InputError
from tests.switch.p4runtime.messages import P4INFO_PATH, PROGRAM, Part, call, entry, exact, frame
from tests.switch.p4runtime.targets import CPU_PORT

SHELL_SCRIPT = """
import sys
import p4runtime_sh.shell as sh

sh.setup(grpc_addr=sys.argv[1], config=sh.FwdPipeConfig(*sys.argv[2:]), verbose=False)
entry = sh.TableEntry("by_prefix")(action="mark")
entry.match["key"] = "0x1200/8"
entry.action["result"] = "0x42"
entry.insert()
sh.MulticastGroupEntry(3).add(4).add(5).insert()
print(len(list(sh.TableEntry("by_prefix").read())), len(list(sh.CounterEntry("seen").read())))
sh.teardown()
"""


def test_finsy_installs_writes_exchanges_packets_and_clears(target):
    address, exchange = target
    wanted = finsy.P4TableEntry(
        "by_exact", match=finsy.Match(key=1), action=finsy.Action("mark", result=7)
    )

    async def control():
        options = finsy.SwitchOptions(p4info=P4INFO_PATH, p4blob=PROGRAM)
        async with finsy.Switch("test", address, options) as switch:
            await switch.insert([wanted, finsy.P4MulticastGroupEntry(1, replicas=[2])])
            assert exchange(0, frame(Part.by_exact, 1)) == [(1, frame(Part.by_exact, 1, 7))]
            packets = switch.read_packets()
            await switch.write([finsy.P4PacketOut(frame(0), egress_port=CPU_PORT, tag=9)])
            assert (await anext(packets)).payload == frame(0, result=9)
            await switch.delete_all()
            assert [e async for e in switch.read(finsy.P4TableEntry("by_exact"))] == []

    asyncio.run(control())


def test_a_second_finsy_client_with_the_same_id_becomes_a_backup(target):
    async def control():
        async with finsy.Switch("a", target[0]) as first, finsy.Switch("b", target[0]) as second:
            assert (first.is_primary, second.is_primary) == (True, False)

    asyncio.run(control())


def test_p4runtime_shell_installs_a_program_and_its_entries(target):
    address, exchange = target
    command = [shell.shell_python(), "-I", "-c", SHELL_SCRIPT, address, P4INFO_PATH, PROGRAM]
    assert subprocess.check_output(command, text=True, timeout=60).split()[-2:] == ["1", "4"]
    assert exchange(0, frame(Part.by_prefix, 0x1234)) == [(1, frame(Part.by_prefix, 0x1234, 0x42))]
    assert [port for port, _ in exchange(0, frame(Part.multicast, 3))] == [4, 5]


def test_the_interactive_shell_opens_on_an_address(target, client, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    typed = 'e = table_entry["by_exact"](action="mark"); e.match["key"] = "1"\n'
    typed += 'e.action["result"] = "7"; e.insert()\nexit\n'
    launch = (
        f"from olaf.tools.shell import exec_shell; exec_shell({target[0]!r}, election_id=1 << 64)"
    )
    subprocess.run([sys.executable, "-c", launch], input=typed, text=True, check=True, timeout=60)
    assert client.read(entry("by_exact")) == [entry("by_exact", exact(1), does=call("mark", 7))]


def test_a_failed_install_of_the_shell_is_one_line_and_is_not_taken_for_done(tmp_path, monkeypatch):
    python = tmp_path / "python"  # Stands in for a Python whose pip reaches no index.
    python.write_text(
        '#!/bin/sh\nif [ "$2" = venv ]; then mkdir -p "$4/bin" && cp "$0" "$4/bin"; exit; fi\n'
        "echo 'No matching distribution' >&2; exit 1\n"
    )
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setattr(shell.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    for _ in range(2):
        with pytest.raises(InputError, match=r"pip said 'No matching distribution'; check"):
            shell.shell_python()
