"""Fuzzes one of our parsers. Exits with 1 if a case fails, and keeps its input.

A case fails if it raises anything but the parser's own error, crashes, or passes a cap.
"""

import argparse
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


def main(name, cases, first):
    parser = import_module(f"tests.fuzz.parsers.{name}")
    parser.feed(parser.make(Random(-1)))  # So that the children share what it loads.
    seeds, failures = range(first, first + cases), 0
    while seeds and (failure := first_failure(parser, seeds)):
        seed, ending = failure
        kept = Path(tempfile.gettempdir()) / f"fuzz-{name}-{seed}"
        kept.write_bytes(parser.make(Random(seed)))
        print(f"case {seed} ended in {ending}; its input is {kept}\n", file=sys.stderr)
        seeds, failures = range(seed + 1, seeds.stop), failures + 1
    print(f"{name}: {failures} of {cases} cases failed")
    return int(failures > 0)


if __name__ == "__main__":
    names = sorted(path.stem for path in Path(__file__).parent.glob("parsers/[a-z]*.py"))
    command = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    command.add_argument("parser", choices=names)
    command.add_argument("cases", type=int)
    command.add_argument("first", type=int, nargs="?", default=0, help="the first case's seed")
    given = command.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        if given.parser == "program":  # Every case is compiled, and none is worth keeping.
            os.environ["XDG_CACHE_HOME"] = cache
        sys.exit(main(given.parser, given.cases, given.first))
