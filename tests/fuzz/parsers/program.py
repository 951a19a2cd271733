"""BMv2 JSON: compiled, and then sent packets."""

import json
from contextlib import suppress
from pathlib import Path
from random import Random

from olaf_switch import Switch, SwitchError
from tests.fuzz.mutations import mutated_tree

PROGRAMS = sorted((Path(__file__).parents[2] / "switch").glob("**/programs/*.json"))
DOCUMENTS = [json.loads(path.read_bytes()) for path in PROGRAMS]


def make(rng):
    return json.dumps(mutated_tree(rng, rng.choice(DOCUMENTS))).encode()


def feed(data):
    switch, rng = Switch(), Random(0)
    with suppress(SwitchError):
        switch.load(data)
        for first in range(24):  # The test programs choose a feature by the first byte.
            with suppress(SwitchError):
                switch.inject(0, bytes([first]) + rng.randbytes(rng.choice([0, 3, 60, 1400])))
