"""Datagrams to a server, a worker and the switch, mid-run. Their checksums are set right."""

from contextlib import suppress

import numpy as np

from olaf_core.errors import RunError
from olaf_core.wire import Kind
from olaf_core.wire.checksum import TRAILER_BYTES, UPWARD
from olaf_core.wire.layouts import PATCH
from olaf_core.wire.patches import _checksum
from tests.fuzz.mutations import mutated_bytes
from tests.test_protocol import simulated

MODES = ["olaf", "sync"]
DATAGRAMS_A_CASE = 40
_WARM_UP_S = 0.3


def started(mode):
    return simulated({"clusters": 1}, {"loss": 0.1}, queue={"mode": mode})


def taps_of(sim):
    return [sim.up, sim.down, sim.links[1].up, sim.links[1].down]


def recorded(mode):
    """By tap and by kind, so that rare kinds are mutated as often as the others."""
    sim, seen = started(mode), {}
    for index, tap in enumerate(taps_of(sim)):
        tap.mangle = lambda one, at=index: seen.setdefault((at, one[1]), []).append(one) or [one]
    sim.run(10 * _WARM_UP_S)
    return [(index, datagrams) for (index, _), datagrams in sorted(seen.items())]


CORPUS = [recorded(mode) for mode in MODES]


def without_checksum(datagram):
    if datagram[1] in UPWARD:
        return datagram[:-TRAILER_BYTES]
    if datagram[1] in (Kind.WELCOME, Kind.ECHO, Kind.ROUND):
        return datagram[:15] + bytes(4) + datagram[19:]
    return datagram


def with_patch_checksum(datagram):
    if len(datagram) < PATCH.size or datagram[1] != Kind.PATCH:
        return datagram
    patch, body = PATCH.unpack(datagram), datagram[PATCH.size :]
    checksum = _checksum(body, patch.version, patch.first_shard)
    return PATCH.pack(**patch._asdict() | {"checksum": checksum}) + body


def make(rng):
    """A line for the mode, and then one for each datagram: its tap, and its bytes in hex."""
    lines = [str(mode := rng.randrange(len(MODES)))]
    for _ in range(DATAGRAMS_A_CASE):
        tap, datagrams = rng.choice(CORPUS[mode])
        mutated = mutated_bytes(rng, without_checksum(rng.choice(datagrams)), head=96)
        lines.append(f"{tap} {with_patch_checksum(mutated).hex()}")
    return "\n".join(lines).encode()


def feed(data):
    mode, *lines = data.decode().split("\n")
    sim = started(MODES[int(mode)]).run(_WARM_UP_S)
    for tap, datagram in (line.split(" ") for line in lines):
        with suppress(RunError):  # A worker may be sent away.
            taps_of(sim)[int(tap)].deliver(bytes.fromhex(datagram))
        with suppress(RunError):
            sim.run(0.01)
    sim.status().model_dump_json()
    model = sim.server.checkpoint().model
    assert all(np.isfinite(part).all() for part in (model.weights, model.mean, model.variance))
