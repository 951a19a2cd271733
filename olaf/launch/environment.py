"""The environment variables of a role's process."""

import os
import sys

from olaf.launch.tether import TETHER

# Several processes, each with a thread for every core, crawl.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def environment_for(command: list[str]) -> dict[str, str]:
    environment = {**os.environ, **ONE_THREAD, TETHER: "1", "PYTHONUNBUFFERED": "1"}
    if sys.executable in command:  # It finds the user's modules wherever we found them.
        environment["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
    return environment
