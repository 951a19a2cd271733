"""STF scripts: parsed, and then run."""

from contextlib import suppress
from pathlib import Path

from olaf_switch import Switch
from olaf_switch.stf import StfError, parse_script, run_script
from tests.fuzz.mutations import mutated_words

PROGRAM = (Path(__file__).parents[2] / "switch/p4runtime/programs/entities.json").read_bytes()
LINES = Path(__file__).with_name("every_command.stf").read_text().splitlines()


def make(rng):
    lines = list(LINES)
    at = rng.randrange(len(lines))
    lines[at] = mutated_words(rng, lines[at])
    return "\n".join(lines).encode()


def feed(data):
    switch = Switch()
    switch.load(PROGRAM)
    with suppress(StfError):
        run_script(switch, parse_script(data.decode()))
