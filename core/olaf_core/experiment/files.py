"""Reads and writes experiment files, and turns every mistake in one into a single line."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from olaf_core.errors import InputError, suggest
from olaf_core.experiment.schema import Experiment
from olaf_core.limits import MAX_EXPERIMENT_BYTES, check_size

Table = dict[str, Any]

_SLIPS = {
    r"^\s*```": "remove the Markdown fence",
    r"^\s*[\w.]+\s*:": "write key = value",
    r"=\s*(True|False)\s*$": "write true or false in lower case",
    r"=\s*-?\d+(,\d+)+\s*$": "write numbers like 1_000_000 and 0.5, without commas",
    r"=\s*-?\.\d+\s*$": "write a 0 before the point",
    r"=\s*([A-Za-z]|[\d.]+ ?[A-Za-z%])[^\"']*$": 'put text and units in "quotes"',
}


def read_table(path: Path) -> Table:
    try:
        check_size(path, MAX_EXPERIMENT_BYTES, "an experiment file")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if not text.strip():  # It would pass for an experiment of nothing but defaults.
        raise InputError(f"{path} is empty; `olaf init` writes an experiment file to start from")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}{_culprit(text, error)}") from None
    except RecursionError:
        raise InputError(f"{path} nests brackets too deeply; close those that are open") from None
    except ValueError:
        raise InputError(f"{path} has a number of thousands of digits; shorten it") from None


def _culprit(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The line at fault, and what is likely wrong with it."""
    place = re.search(r"at line (\d+), column (\d+)", str(error))
    if place is None:
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    character = line[int(place[2]) - 1 :][:1]
    shown = f", in {line.strip(' ')[:80]!r}"
    if not character.isascii():
        return f"{shown}; retype the {unicodedata.name(character, 'character')} in plain ASCII"
    fixes = (fix for pattern, fix in _SLIPS.items() if re.search(pattern, line.partition("#")[0]))
    return "; ".join([shown, *islice(fixes, 1)])


def validate(table: Mapping[str, Any], source: str) -> Experiment:
    """Check a table. `source` is the file or flag that it came from, for the message."""
    try:
        return Experiment.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in first["loc"])
        where = source if source.startswith("--") or not key else f"{source}: {key[1:]}"
        raise InputError(f"{where}: {_explain(first)}") from None
    except RecursionError:
        raise InputError(f"{source}: a key has hundreds of dotted parts; shorten it") from None


def _explain(error: ErrorDetails) -> str:
    given, kind = error["input"], error["type"]
    if error["loc"] == ("format",) and not isinstance(given, int):
        return f"{given!r} is not a whole number; write format = 1"
    if error["loc"] == ("format",):
        return f"this version of OLAF reads format 1, not {given!r}; upgrade OLAF"
    if kind == "value_error":
        return str(error["ctx"]["error"])
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return f"{given!r} is not known; {suggest(str(given), choices)}"
    if kind == "missing":
        return "this key is required; add it"
    if kind == "too_long":
        return f"this list has too many entries; give at most {error['ctx']['max_length']}"
    if kind == "tuple_type" and isinstance(given, Mapping):
        return "this is a list of tables; write its header in [[double brackets]]"
    if kind == "model_type":
        return f"{given!r} is not a table; give it a [header] and keys of its own"
    if kind == "string_pattern_mismatch":
        pattern = error["ctx"]["pattern"]
        return f"{given!r} is not a name; write one word, with no spaces, that matches {pattern}"
    return re.sub(r"^\w+ should", lambda _: f"{given!r} should", error["msg"])


def read_experiment(path: Path) -> Experiment:
    return validate(read_table(path), str(path))


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Table:
    """`base` with `changes` laid over it, table by table."""
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value) if both_tables else value
    return merged


def to_toml(experiment: Experiment) -> str:
    """Every setting, defaults included, so that later releases read the file the same way."""
    return tomli_w.dumps(experiment.model_dump(mode="json", exclude_none=True))
