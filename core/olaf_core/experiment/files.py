"""Reads and writes experiment files, and turns every mistake in one into a single line."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from olaf_core.errors import InputError, suggest
from olaf_core.experiment.schema import Experiment

Table = dict[str, Any]


def read_table(path: Path) -> Table:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def validate(table: Mapping[str, Any], source: str) -> Experiment:
    """Check a table. `source` is the file or flag that it came from, for the message."""
    try:
        return Experiment.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in first["loc"])
        where = source if source.startswith("--") or not key else f"{source}: {key[1:]}"
        raise InputError(f"{where}: {_explain(first)}") from None


def _explain(error: ErrorDetails) -> str:
    given, kind = error["input"], error["type"]
    if error["loc"] == ("format",):
        return f"this version of OLAF reads format 1, not {given!r}; upgrade OLAF"
    if kind == "value_error":
        return str(error["ctx"]["error"])
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return f"{given!r} is not known; {suggest(str(given), choices)}"
    if kind == "missing":
        return "this key is required; add it"
    if kind == "tuple_type" and isinstance(given, Mapping):
        return "this is a list of tables; write its header in [[double brackets]]"
    if kind == "model_type":
        return f"{given!r} is not a table; give it a [header] and keys of its own"
    return re.sub(r"^\w+ should", f"{given!r} should", error["msg"])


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
