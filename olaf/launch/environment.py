"""The environment variables of a role's process."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from olaf.launch.tether import TETHER

# Several processes, each with a thread for every core, crawl.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
METRICS = "OLAF_METRICS"
ANY_PORT = "127.0.0.1:0"


def environment_for(command: list[str]) -> dict[str, str]:
    environment = {**os.environ, **ONE_THREAD, TETHER: "1", "PYTHONUNBUFFERED": "1"}
    if sys.executable in command:  # It finds the user's modules wherever we found them.
        environment["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
    if not wants_metrics():  # An address that was meant for one `olaf role` cannot be shared.
        environment.pop(METRICS, None)
    return environment


def wants_metrics() -> bool:
    """Whether every role that we start is to serve them."""
    return os.environ.get(METRICS) == ANY_PORT


@contextmanager
def setting(variables: dict[str, str]) -> Iterator[None]:
    """In our own process, and so in those that we start."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
