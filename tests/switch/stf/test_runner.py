"""Scripts for entities.p4, whose packets are a part (1 byte), a key (2) and a result (1)."""

from pathlib import Path

import pytest

from olaf_switch import Switch
from olaf_switch.stf import StfError, parse_script, run_script

PROGRAM = Path(__file__).parents[1] / "p4runtime" / "programs" / "entities.json"


def run(*lines):
    switch = Switch()
    switch.load(PROGRAM.read_bytes())
    return run_script(switch, parse_script("\n".join(lines)))


def remarks(found):
    return [f"{remark.line}: {remark.text}" for remark in found]


PASSING = {
    "entries take effect where they stand": """
        packet 0 01 0005 00
        add by_exact key:5 forward(result:0xaa, port:3)
        packet 0 01 0005 00
        remove all
        setdefault by_exact mark(result:1)
        packet 0 01 0005 00
        expect 1 01 0005 d0
        expect 1 01 0005 01
        expect 3 01 0005 aa $
    """,
    "the higher priority wins": """
        add by_mask 1 key:0x12** mark(result:1)
        add by_mask 2 key:0x**34 mark(result:2)
        expect 1 03 **** 02
        packet 0 03 1234 00
    """,
    "a group follows its nodes": """
        mc_mgrp_create 7
        mc_node_create 0x11 2 3
        mc_node_create 0x22 2
        mc_node_associate 7 0
        mc_node_associate 7 1
        mc_node_update 1 4
        packet 0 0a 0007 00
        expect 2 0a 0007 11
        expect 3 0a 0007 11
        expect 4 0a 0007 22
    """,
    "a session follows its group until it is deleted": """
        mirroring_add_mc 5 7
        mc_mgrp_create 7
        mc_node_create 0 2
        mc_node_associate 7 0
        packet 0 0b 0005 01
        mirroring_add 5 3
        packet 0 0b 0005 02
        mirroring_delete 5
        packet 0 0b 0005 03
        expect 1
        expect 2 0b 0005 01
        expect 3 0b 0005 02
    """,
    "counters are checked by index and by label": """
        add by_exact key:5 mark(result:1) = A
        counter_write seen 2 10 100
        packet 0 01 0005 00
        packet 0 08 0002 00
        check_counter hits($A) packets == 1
        check_counter seen(2) bytes == 104
    """,
    "a meter runs on a clock that does not depend on the machine": """
        meter_array_set_rates limiter 0.000001:1 0.000001:2
        packet 0 0d 0001 ff
        packet 0 0d 0001 ff
        packet 0 0d 0001 ff
        expect 1 0d 0001 00
        expect 1 0d 0001 01
        expect 1 0d 0001 02
    """,
}


@pytest.mark.parametrize("behaviour", PASSING)
def test_a_true_script_passes(behaviour):
    assert run(PASSING[behaviour]).failures == ()


@pytest.mark.parametrize(
    ("lines", "failure"),
    [
        (["expect 1 00 00ff"], "2: the packet on port 1 differs at byte 2"),
        (["expect 1 00 0000 00 **"], "2: the packet on port 1 is too short"),
        (["expect 1 00 0000 $"], "2: the packet on port 1 is too long"),
        (["expect 1 00", "expect 1 00"], "3: this packet never came out of port 1"),
        (["expect 1 00", "packet 0 00 0000 01"], "3: unexpected packet on port 1: 00000001"),
        (["expect 1", "expect 1 ff"], "3: the packet on port 1 differs at byte 0"),
        (["no_packet"], "1: unexpected packet on port 1"),
        (["check_counter seen(0) packets > 0"], "2: seen(0) has 0 packets, not > 0"),
    ],
)
def test_a_false_script_fails_at_its_line(lines, failure):
    outcome = run("packet 0 00 0000 00", *lines)
    assert not outcome.passed
    assert [text[: len(failure)] for text in remarks(outcome.failures)] == [failure]


def test_a_port_that_only_sends_must_stay_silent():
    assert not run("packet 1 00 0000 00").passed


def test_reads_and_unchecked_packets_become_notes():
    outcome = run(
        "register_write cells 2 0x34",
        "packet 0 09 0002 07",
        "register_read cells 2",
        "register_reset cells",
        "register_read cells 2",
    )
    assert outcome.passed
    assert remarks(outcome.notes) == [
        "2: unchecked on port 1: 09000234",
        "3: Probe.cells[2] = 7",
        "5: Probe.cells[2] = 0",
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("add by_exakt key:1 mark(result:1)", "did you mean Probe.by_exact"),
        ("add by_exact dst:1 mark(result:1)", "no key of Probe.by_exact named dst"),
        ("add by_exact key:1 mark()", r"takes \(result\)"),
        ("add by_exact key:0x10000 mark(result:1)", "16 bits"),
        ("add fixed 1 key:1 mark(result:1)", "const"),
        ("add indirect key:1 mark(result:1)", "does not support .* action profile"),
        ("packet 512 00", "ports are numbered"),
        ("register_read cells 4", "no index 4"),
        ("mc_node_associate 1 0", "no node 0"),
        ("check_counter hits(0)", "a label from Probe.by_exact"),
    ],
)
def test_a_command_that_does_not_fit_the_program_is_an_error_at_its_line(line, message):
    with pytest.raises(StfError, match=f"<stf>:2: .*{message}"):
        run("wait", line)
