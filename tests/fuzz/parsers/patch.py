"""Patch files, with their checksum set right so that the damage gets past it."""

from contextlib import suppress

from olaf_pulse import PatchError, apply, changes, compose, diff, inspect
from tests.fuzz.mutations import mutated_bytes, mutated_tree
from tests.pulse.samples import bits, copied, opened, sealed
from tests.pulse.test_golden import GOLDEN, NEW, OLD

SMALL = [name for name in OLD if name != "two blocks"]
BASE = {name: OLD[name] for name in SMALL}
RESULT = {name: tensor for name, tensor in NEW.items() if name != "two blocks"}
PATCHES = [
    opened(diff(BASE, RESULT)),
    opened(diff(BASE, RESULT, self_contained=True)),
    opened(diff(None, RESULT)),
    opened((GOLDEN / "folder.pulse").read_bytes()),
]
BACK = diff(RESULT, BASE, self_contained=True)


def make(rng):
    records, index = rng.choice(PATCHES)
    if rng.random() < 0.5:
        return sealed(records, mutated_tree(rng, index, ["F32", "BF16", "U8", "F4", "../x"]))
    at = rng.randrange(len(records))
    changed = mutated_bytes(rng, records[at : at + 16]).ljust(16)[:16]
    return sealed((records[:at] + changed + records[at + 16 :])[: len(records)], index)


def feed(data):
    held = copied(BASE)
    with suppress(PatchError):
        apply(held, data)
    assert bits(held) in (bits(BASE), bits(RESULT))
    with suppress(PatchError):
        inspect(data)
    with suppress(PatchError):
        list(changes(data))
    with suppress(PatchError):
        compose([data, BACK])
