"""Finds the object that an STF file means, since the format lets it shorten names."""

import difflib
import re
from collections.abc import Iterable


def resolve(kind: str, written: str, names: Iterable[str]) -> str:
    """The name itself, or else the only one that ends with it, by preference after a dot."""
    names = list(dict.fromkeys(names))
    short = _plain(written)
    for found in (
        [name for name in names if _plain(name) == short],
        [name for name in names if _plain(name).endswith(f".{short}")],
        [name for name in names if _plain(name).endswith(short)],
        [name for name in names if _plain(name).endswith(f"{short}.valid")],
    ):
        if len(found) > 1:
            raise ValueError(f"{kind} {written} could be {' or '.join(found)}; write it in full")
        if found:
            return found[0]
    raise ValueError(f"no {kind} named {written}; {_hint(written, names)}")


def _plain(name: str) -> str:
    """One spelling for stack elements (`h$0`, `h[0]`) and for validity."""
    name = re.sub(r"\$(\d+)", r"[\1]", name)
    return re.sub(r"\$valid\$?$|isValid\(\)$", "valid", name)


def _hint(written: str, names: list[str]) -> str:
    by_last_part = {name.rpartition(".")[2]: name for name in names}
    if close := difflib.get_close_matches(written.rpartition(".")[2], by_last_part, n=1):
        return f"did you mean {by_last_part[close[0]]}?"
    return f"choose from {', '.join(names)}" if names else "there are none"
