"""Writes docs/reference.md from the schema: python -m tests.docs.reference"""

from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from olaf.experiments.keys import inline, keys_of
from olaf_core.experiment import Experiment
from olaf_core.experiment.base import DurationMs, RateBps, Share
from olaf_core.experiment.queue import Threshold

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"
INTRO = """\
<!-- Generated from the docstrings in core/olaf_core/experiment: python -m tests.docs.reference -->
# The experiment file

An experiment is one TOML file, and this page lists every key. `olaf init [ENV]` writes a file with
the keys explained in comments. An unknown key or a wrong value stops the command with one line and
exit status 2.

A value comes from the first of these that gives it: a flag such as `--set ppo.gamma=0.99` (or an
argument of `olaf.configure`), the file, the env's [tuned settings](learning.md#tuned-settings), and
the default below. A run keeps all its values in `config.toml` in its folder.

| kind of value | written as |
|---|---|
| rate | `"500kbit"`, `"10mbit"`, `"1.5 Gbit/s"` or `"unlimited"`; at least `"10kbit"` |
| time | `"150us"`, `"20ms"`, `"1s"` or `"2min"` |
| share | `0.05` or `"5%"` |
"""
QUANTITIES = {"rate": RateBps, "time": DurationMs, "share": Share, 'share or `"off"`': Threshold}
WORDS = {int: "integer", float: "number", str: "text", bool: "`true` or `false`", dict: "table"}
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def values(kind, metadata=()):
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return values(inner[0], [*metadata, *inner[1:]])
    for word, quantity in QUANTITIES.items():
        if get_args(quantity)[-1] in metadata:
            return word
    if origin in (Union, UnionType):
        return " or ".join(values(one, metadata) for one in inner if one is not NoneType)
    if origin is Literal:
        return ", ".join(f"`{inline(choice)}`" for choice in inner)
    if origin is tuple:
        return f"list, each {values(inner[0])}"
    bounds = [
        f" {sign} {getattr(limit, name):.12g}"
        for name, sign in BOUNDS.items()
        for limit in metadata
        if hasattr(limit, name)
    ]
    return WORDS.get(origin or kind, "text") + ",".join(bounds)


def header(key, prefix):
    is_list = get_origin(key.field.annotation) is tuple
    return f"[[{prefix}{key.name}]]" if is_list else f"[{prefix}{key.name}]"


def row(key, prefix):
    default = "required" if key.field.is_required() else ""
    kind = values(key.field.annotation, key.field.metadata)
    if key.table:
        kind = f"[`{header(key, prefix)}`](#{(prefix + key.name).replace('.', '')})"
    if key.default is not None and not (key.table and isinstance(key.default, dict | list)):
        default = f"`{inline(key.default)}`"
    if prefix.endswith(".down."):
        default = "as on the way up"
    return f"| `{key.name}` | {kind} | {default} | {key.meaning.replace('|', '&#124;')} |"


def section(settings, title, prefix):
    keys = list(keys_of(settings))
    yield from (f"## {title}\n", f"{' '.join(settings.__doc__.split())}\n")
    yield from ("| key | value | default | meaning |", "|---|---|---|---|")
    yield from (row(key, prefix) for key in keys)
    yield ""
    for key in keys:
        if key.table:
            yield from section(key.table, f"`{header(key, prefix)}`", f"{prefix}{key.name}.")


def render():
    return "\n".join([INTRO, *section(Experiment, "The top level", "")])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
