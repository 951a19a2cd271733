"""Holds the P4 sources, the compiled files and their mirrors in Python to each other."""

import json
import re
import shutil
from pathlib import Path

import pytest

from olaf.tools import p4c
from olaf_core import program
from olaf_core.experiment.job import MAX_CLUSTERS, MAX_WORKERS
from olaf_core.experiment.queue import MAX_SEATS, MAX_SLOTS
from olaf_core.experiment.schema import MAX_JOBS
from olaf_core.experiment.topology import MAX_SWITCHES
from olaf_core.program import Program
from olaf_core.wire import Ack, Flag, Kind, Olaf, Origin, Peek, QueueFlag, Segment, lanes, layers
from olaf_core.wire.layouts import FRAMING_BYTES, Layout

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "p4src"
SHIPPED = Program.at(None)
CONSTANTS = (SOURCES / "constants.p4").read_text()

# Bytes that the layers keep whole and the P4 splits into bits, highest first.
SPLIT = {
    (Segment, "flags"): [("reserved", 4), *((f.name.lower(), 1) for f in sorted(Flag)[::-1])],
    (Ack, "congested"): [("reserved", 6), *((f.name.lower(), 1) for f in sorted(QueueFlag)[::-1])],
}


def p4_constants():
    return {name: int(value) for name, value in re.findall(r"const \S+ +(\w+) = (\d+);", CONSTANTS)}


def p4_fields(header):
    types = json.loads(SHIPPED.json.read_bytes())["header_types"]
    (fields,) = (each["fields"] for each in types if each["name"] == header)
    return [(name, bits) for name, bits, *_ in fields]


@pytest.mark.parametrize("layer", [Olaf, Segment, Ack, Origin, Peek], ids=lambda it: it.__name__)
def test_each_p4_header_has_the_fields_of_its_scapy_layer(layer):
    dtype = Layout(layer.__name__).dtype
    expected = [
        SPLIT.get((layer, name), [(name, 8 * dtype[name].itemsize)]) for name in dtype.names
    ]
    assert p4_fields(f"{layer.__name__.lower()}_h") == [
        part for parts in expected for part in parts
    ]


def test_python_mirrors_the_p4_constants():
    mirrors = {name: value for name, value in vars(program).items() if name in CONSTANTS.split()}
    mirrors |= {
        f"{layer.__name__.upper()}_BYTES": Layout(layer.__name__).size
        for layer in (Olaf, Segment, Ack, Peek)
    }
    mirrors |= {
        name: getattr(lanes, name) for name in ("MAX_WORDS", "MAX_BIAS", "MAX_CONTRIBUTORS")
    }
    mirrors |= {"FORMAT": layers.FORMAT, "SLOTS": MAX_SLOTS, "JOBS": MAX_JOBS + 1}
    constants = p4_constants()
    assert {"LOOP_PORT", "CPU_PORT", "CARRIER_SESSION", "FIRST_SWITCH", "KEYS"} <= set(mirrors)
    assert mirrors == {name: constants[name] for name in mirrors}
    assert sum(constants[f"{name}_BYTES"] for name in ("ETHERNET", "IPV4", "UDP")) == FRAMING_BYTES
    assert p4_fields("word_h") == [("lanes", 8 * lanes.WORD_BYTES)]
    assert re.search(rf"typedef bit<{MAX_SEATS}> +seats_t;", CONSTANTS)


def test_the_largest_experiment_fits_the_programs_indices():
    constants = p4_constants()
    assert constants["FIRST_SWITCH"] >= MAX_WORKERS
    assert constants["FIRST_SWITCH"] + MAX_SWITCHES < constants["NEIGHBOURS"] // constants["JOBS"]
    assert constants["CLUSTERS"] // constants["JOBS"] > MAX_CLUSTERS
    assert constants["CARRIER_SESSION"] > MAX_SWITCHES


def test_python_mirrors_the_p4_kinds():
    members = re.search(r"enum bit<8> Kind \{(.*?)\}", CONSTANTS, re.DOTALL)[1]
    kinds = {name: int(value) for name, value in re.findall(r"(\w+) = (\d+)", members)}
    assert kinds == {kind.name: kind.value for kind in Kind}


def test_the_manual_names_every_counter():
    manual = (ROOT / "docs" / "queue.md").read_text()
    counters = [each["name"] for each in json.loads(SHIPPED.json.read_bytes())["counter_arrays"]]
    assert [name for name in counters if not re.search(rf"\b{name}\b", manual)] == []


def test_the_shipped_program_was_compiled_from_these_sources():
    assert SHIPPED.sources_hash.read_text().strip() == p4c.hash_sources(SOURCES), "run `make p4`"


def test_the_shipped_files_hold_no_path_of_the_machine_that_compiled_them():
    for path in (SHIPPED.json, SHIPPED.p4info):
        assert re.findall(r'"(?:/|\.\./|[A-Z]:\\)[^"]*"', path.read_text()) == []


@pytest.mark.skipif(not shutil.which(p4c.COMPILER), reason=f"needs {p4c.COMPILER} on PATH")
def test_the_sources_compile_without_a_warning(tmp_path, capfd):
    p4c.compile_program(SOURCES / "olaf.p4", Program(tmp_path / "olaf.json"))
    assert capfd.readouterr() == ("", "")
