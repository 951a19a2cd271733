import subprocess
import sys

import pytest

SCRIPT = """
import ctypes, time
from olaf_core.experiment import Job
from olaf_workers.watchdog import Watchdog

def hang():
    {hang}

with Watchdog(Job(hang_timeout="2s")) as watchdog:
    with watchdog.guard():
        pass
    time.sleep(3)
    print("a wait is no hang", flush=True)
    with watchdog.guard():
        hang()
"""


@pytest.mark.slow
@pytest.mark.parametrize("hang", ["time.sleep(200)", "ctypes.PyDLL(None).sleep(200)"])
def test_a_hang_ends_the_process_with_its_traceback_even_if_it_holds_the_gil(hang):
    command = [sys.executable, "-c", SCRIPT.format(hang=hang)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "a wait is no hang\n")
    assert "in hang" in result.stderr
