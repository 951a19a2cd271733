"""Experiment files: read, planned, and turned into a switch's entries."""

import itertools
import tempfile
import tomllib
from contextlib import suppress
from pathlib import Path

import tomli_w

from olaf_controller.entries import planned_members, switch_entries
from olaf_core.errors import InputError
from olaf_core.experiment import read_experiment, to_toml
from olaf_core.model import ModelShape
from olaf_core.plan import loopback_sites, make_plan
from olaf_core.timing import Timing
from tests.fuzz.mutations import mutated_tree, mutated_words
from tests.live import EXAMPLES

TEXTS = [path.read_text() for path in sorted(EXAMPLES.glob("*.toml"))]
TABLES = [tomllib.loads(to_toml(read_experiment(p))) for p in sorted(EXAMPLES.glob("*.toml"))]
QUANTITIES = ["1e308s", "1e-320ms", "1e308gbit", "10kbit", "100%", "0%", "0ms", "1e6min", "sync"]


def make(rng):
    if rng.random() < 0.2:
        return mutated_words(rng, rng.choice(TEXTS)).encode()
    while True:
        with suppress(TypeError, UnicodeError):  # TOML has no null.
            return tomli_w.dumps(mutated_tree(rng, rng.choice(TABLES), QUANTITIES * 4)).encode()


def feed(data):
    with tempfile.NamedTemporaryFile() as file, suppress(InputError):
        Path(file.name).write_bytes(data)
        experiment = read_experiment(Path(file.name))
        shapes = [ModelShape(2000, 3)] * len(experiment.jobs)
        plan = make_plan(experiment, shapes, loopback_sites(experiment, itertools.count(20000)))
        Timing.of(plan.jobs[0])
        switch_entries(plan, "s1", planned_members(plan), 1)
        Path(file.name).write_text(to_toml(experiment), encoding="utf-8")
        with suppress(InputError):
            return read_experiment(Path(file.name))
        raise AssertionError("what a run would store cannot be read again")
