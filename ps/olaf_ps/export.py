"""Copies the server's newest version to a store on disk or S3, every so often.

A process of its own does the work, so that neither the codec nor a slow store holds up a packet.
"""

import logging
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any

import numpy as np

from olaf_core.errors import InputError
from olaf_core.model import Bits, Model, ModelShape
from olaf_core.plan import JobPlan
from olaf_ps.history import History

log = logging.getLogger(__name__)
_LAST_VERSION_S = 15.0  # Less than a launcher waits for the server.


@contextmanager
def exporting(job: JobPlan, history: History) -> Iterator[None]:
    """Does nothing unless the job names a store."""
    if (location := job.settings.server.store) is None:
        yield
        return
    _check(location)
    pipe, stop = subprocess.PIPE, Event()
    command = [sys.executable, "-P", "-m", __name__, location, str(job.settings.server.store_keep)]
    child = subprocess.Popen(command, stdin=pipe, stdout=pipe)
    feeder = Thread(target=_feed, args=(child, job, history, stop), daemon=True)
    feeder.start()
    try:
        yield
    finally:
        stop.set()
        feeder.join(_LAST_VERSION_S)
        if feeder.is_alive():
            log.warning("the last version did not reach the store in time")
            child.kill()
        child.wait()


def _check(location: str) -> None:
    from olaf_pulse.store import StoreError
    from olaf_pulse.store.store import Store

    try:
        Store(location).mark()
    except StoreError as error:
        raise InputError(f"server.store: {error}") from None


def _feed(child: subprocess.Popen[bytes], job: JobPlan, history: History, stop: Event) -> None:
    """The child answers each version with whether it is stored, so none queues behind another."""
    assert child.stdin
    assert child.stdout
    stored, is_last = None, False
    with suppress(BrokenPipeError), child.stdout, child.stdin:
        while not is_last:
            is_last, newest = stop.is_set(), history.newest
            if newest is not stored:
                pickle.dump((newest.number, newest.view, job.sharding.shape), child.stdin)
                child.stdin.flush()
                stored = newest if child.stdout.read(1) == b"\1" else None
            stop.wait(job.settings.server.store_every / 1000)


def _tensors(view: Bits, shape: ModelShape) -> dict[str, Any]:
    from olaf_pulse import RawTensor

    model, weights = Model.from_view(view, shape), view[: shape.parameters]
    return {
        "weights": RawTensor("BF16", weights.shape, weights.view(np.uint8)),
        "mean": model.mean,
        "variance": model.variance,
    }


def _publish_input(location: str, keep: int) -> None:
    """Ends when its input does, which the server's death brings about too."""
    from olaf_pulse.store import Publisher, StoreError

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    with (
        suppress(EOFError, BrokenPipeError),
        Publisher(location, keep=keep, patience_s=0) as publisher,
    ):
        while True:
            step, view, shape = pickle.load(sys.stdin.buffer)
            try:
                publisher.publish(_tensors(view, shape), step=step)
                is_stored = publisher.flush() is not None
            except (StoreError, OSError) as error:
                log.warning("version %d is not in the store: %s", step, error)
                is_stored = False
            sys.stdout.buffer.write(bytes([is_stored]))
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _publish_input(sys.argv[1], int(sys.argv[2]))
