"""The keys of the experiment file, read from its schema, for `olaf init` and the reference."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, get_args

import tomli_w
from pydantic.fields import FieldInfo

from olaf_core.experiment.base import Settings


@dataclass(frozen=True)
class Key:
    name: str
    field: FieldInfo
    default: Any
    """As a file would hold it; None if it has none."""
    table: type[Settings] | None
    """What it holds, if that is a table or a list of tables."""
    docstring: str | None

    @property
    def meaning(self) -> str:
        text = self.docstring or (self.table and self.table.__doc__) or ""
        return " ".join(text.split())


def keys_of(table: type[Settings]) -> Iterator[Key]:
    defaults = table.model_construct().model_dump(mode="json", exclude_none=True)
    if "clusters" in defaults:  # People write how many.
        defaults["clusters"] = len(defaults["clusters"])
    docstrings = _docstrings(table)
    for name, field in table.model_fields.items():
        kinds = [field.annotation, *get_args(field.annotation)]
        tables = (kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Settings))
        yield Key(name, field, defaults.get(name), next(tables, None), docstrings.get(name))


def _docstrings(table: type[Settings]) -> dict[str, str]:
    """Of its fields. pydantic can read them too, but does so on every import, and slowly."""
    found = {}
    for owner in reversed(table.__mro__[: table.__mro__.index(Settings)]):
        [definition] = ast.parse(inspect.getsource(owner)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = text
    return found


def inline(value: Any) -> str:
    """A value as TOML, on one line."""
    if isinstance(value, dict):
        pairs = ", ".join(f"{key} = {inline(inner)}" for key, inner in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").strip()
