"""`python -m tests.fuzz PARSER CASES [FIRST]`: exits with 1 if a case fails, and keeps its input.

A case fails if it raises anything but the parser's own error, crashes, or passes a cap.
"""

import gc
import logging
import os
import resource
import signal
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path
from random import Random

MORE_MEMORY_BYTES = 1 << 30
CPU_SECONDS_A_CASE = 5


def cap_memory():
    """On top of what the imports have mapped."""
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    most = pages * resource.getpagesize() + MORE_MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (most, most))


def run_cases(parser, seeds, progress):
    """In a child, since the timer's signal kills even machine code that never returns."""
    cap_memory()
    gc.freeze()
    logging.disable()
    for seed in seeds:
        os.pwrite(progress, seed.to_bytes(8), 0)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_A_CASE)
        parser.feed(parser.make(Random(seed)))
        gc.collect()  # A switch maps much memory, and holds it in cycles.


def first_failure(parser, seeds):
    """Its seed and how it ended, or None."""
    with tempfile.TemporaryFile() as progress:
        if not (child := os.fork()):
            try:
                run_cases(parser, seeds, progress.fileno())
            except BaseException:
                traceback.print_exc(-2, chain=False)
                os._exit(1)
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            ending = signal.Signals(-status).name if status < 0 else "an exception"
            return int.from_bytes(progress.read(8)), ending
    return None


def main(name, cases, first="0"):
    parser = import_module(f"tests.fuzz.parsers.{name}")
    parser.feed(parser.make(Random(-1)))  # So that the children share what it loads.
    seeds, failures = range(int(first), int(first) + int(cases)), 0
    while seeds and (failure := first_failure(parser, seeds)):
        seed, ending = failure
        kept = Path(tempfile.gettempdir()) / f"fuzz-{name}-{seed}"
        kept.write_bytes(parser.make(Random(seed)))
        print(f"case {seed} ended in {ending}; its input is {kept}\n", file=sys.stderr)
        seeds, failures = range(seed + 1, seeds.stop), failures + 1
    print(f"{name}: {failures} of {cases} cases failed")
    return int(failures > 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        if sys.argv[1] == "program":  # Every case is compiled, and none is worth keeping.
            os.environ["XDG_CACHE_HOME"] = cache
        sys.exit(main(*sys.argv[1:]))
