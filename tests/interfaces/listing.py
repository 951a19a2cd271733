"""Adds what is new to the lists in listed/: python -m tests.interfaces.listing

It never takes anything off them, since programs and files depend on it.
"""

import sys
from pathlib import Path

from tests.interfaces.surface import AREAS

FOLDER = Path(__file__).with_name("listed")
COMMAND = "python -m tests.interfaces.listing"


def read(area):
    lines = (FOLDER / f"{area}.txt").read_text("utf-8").splitlines()
    entries = (f"{line} ".partition(": ") for line in lines if not line.startswith("#"))
    return {name: words.strip().split(", ") if words else [] for name, _, words in entries}


def write(area, entries):
    lines = [f"{name}: {', '.join(words)}".strip() for name, words in entries.items()]
    head = f"# `1:` is a position, and `!` means required. Written by: {COMMAND}"
    (FOLDER / f"{area}.txt").write_text("\n".join([head, *lines, ""]), "utf-8")


def breaks(listed, now):
    """What would stop a program or a file that relies on `listed`."""
    faults = [f"{name} is gone" for name in listed if name not in now]
    for name in (name for name in listed if name in now):
        old, new = listed[name], now[name]
        eased = {word.partition("=")[0] + "!" for word in new}
        faults += [f"{name} has lost {word}" for word in old if word not in {*new, *eased}]
        faults += [f"{name} now needs {w[:-1]}" for w in new if w.endswith("!") and w not in old]
    return faults


def main():
    found = {area: dict(entries()) for area, entries in AREAS.items()}
    if faults := [fault for area, now in found.items() for fault in breaks(read(area), now)]:
        sys.exit("\n".join(["nothing was written, since a released interface must stay:", *faults]))
    for area, now in found.items():
        write(area, now)


if __name__ == "__main__":
    main()
