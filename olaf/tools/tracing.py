"""Writes out what a traced embedded switch does with each packet."""

import json
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from olaf_switch import Switch

TRACE_PERIOD_S = 0.05


@contextmanager
def tracing(
    switch: "Switch", debug: bool, path: Path | None, without: Collection[str] = ()
) -> Iterator[Callable[[], None]]:
    """Gives a function that writes out the steps so far. The rest are written at the end.

    `without` names kinds of step to leave out.
    """
    with path.open("w", buffering=1) if path else nullcontext() as file:

        def flush() -> None:
            for whole in switch.take_trace() if debug or file else ():
                steps = [step for step in whole.steps if next(iter(step)) not in without]
                record = replace(whole, steps=steps)
                if debug:
                    print(record, file=sys.stderr)
                if file:
                    print(json.dumps(record.as_json()), file=file)

        try:
            yield flush
        finally:
            flush()
