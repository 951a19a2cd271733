"""A few cases for each parser. `python -m tests.fuzz` runs as many as you like."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.fuzz import __main__ as fuzz

QUICK = {"wire": 60, "patch": 150, "stf": 100, "program": 20, "experiment": 100, "bundle": 100}


def run(parser, cases):
    command = [sys.executable, "-m", "tests.fuzz", parser, str(cases)]
    ran = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert ran.stdout == f"{parser}: 0 of {cases} cases failed\n", ran.stderr


@pytest.mark.parametrize("parser", QUICK)
def test_a_parser_refuses_mutated_input_within_its_caps(parser):
    run(parser, QUICK[parser])


@pytest.mark.slow
@pytest.mark.parametrize("parser", QUICK)
def test_a_parser_refuses_much_more_of_it(parser):
    run(parser, 50 * QUICK[parser])


def spin(_):
    while True:
        pass


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("feed", "ending"),
    [
        (spin, "SIGPROF"),
        (lambda _: bytes(1 << 32), "an exception"),
        (lambda _: os.kill(os.getpid(), 9), "SIGKILL"),
    ],
    ids=["time", "memory", "crash"],
)
def test_the_caps_catch_what_they_are_for(monkeypatch, feed, ending):
    monkeypatch.setattr(fuzz, "CPU_SECONDS_A_CASE", 0.2 if feed is spin else 60)
    parser = SimpleNamespace(make=lambda _: b"", feed=feed)
    assert fuzz.first_failure(parser, range(7, 9)) == (7, ending)
