"""Jobs and bundles for the buffer's tests."""

import time
from contextlib import suppress
from threading import Event

import numpy as np
import xxhash

from olaf_core.clock import now_us
from olaf_workers.experience import Bundle
from tests.planned import plan_of

OUTCOMES = ("acknowledged", "expired", "lagged", "overflowed", "abandoned")
AT_ONCE = Event()
AT_ONCE.set()


def job_with(**buffer):
    job = {"env": "CartPole-v1", "clusters": 1, "workers": 1, "generators": 1}
    return plan_of(jobs=[job | {"generation": {"batch_steps": 100}, "buffer": buffer}]).jobs[0]


def bundle(label=0, *, size=8, **fields):
    """Ten trajectories of five steps, with its label for a generator."""
    defaults = {
        "arrays": {"filling": np.full(size, label % 256, np.uint8)},
        "trajectories": 10,
        "steps": 50,
        "version": 1,
        "server_epoch": 7,
        "ended_us": now_us(),
    }
    return Bundle(generator=label, **defaults | fields)


def sealed(body):
    """With its checksum set right, so that damage gets past it."""
    return bytes(body) + xxhash.xxh3_64_digest(body)


def put(buffer, *labels, **fields):
    for label in labels:
        assert buffer.put(bundle(label, **fields), AT_ONCE)


def take(buffer, steps=10**6, **options):
    return buffer.take(steps, **{"version": 1, "server_epoch": 7, "timeout_s": 0} | options)


def labels(delivery):
    return [each.generator for each in delivery.bundles]


def outcomes(backlog):
    """Those that are not zero, once every trajectory is seen to be accounted for."""
    found = {name: getattr(backlog, name) for name in OUTCOMES if getattr(backlog, name)}
    assert backlog.received == backlog.trajectories + backlog.held + sum(found.values())
    return found


def until(condition, despite=()):
    deadline_s = time.monotonic() + 60
    while time.monotonic() < deadline_s:
        with suppress(despite):
            if result := condition():
                return result
        time.sleep(0.01)
    raise AssertionError("gave up waiting")
