"""The keys of the experiment file, read from its schema, for `olaf init` and the reference."""

from collections.abc import Iterator
from dataclasses import dataclass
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

    @property
    def meaning(self) -> str:
        text = self.field.description or (self.table and self.table.__doc__) or ""
        return " ".join(text.split())


def keys_of(table: type[Settings]) -> Iterator[Key]:
    defaults = table.model_construct().model_dump(mode="json", exclude_none=True)
    if "clusters" in defaults:  # People write how many.
        defaults["clusters"] = len(defaults["clusters"])
    for name, field in table.model_fields.items():
        kinds = [field.annotation, *get_args(field.annotation)]
        tables = (kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Settings))
        yield Key(name, field, defaults.get(name), next(tables, None))


def inline(value: Any) -> str:
    """A value as TOML, on one line."""
    if isinstance(value, dict):
        pairs = ", ".join(f"{key} = {inline(inner)}" for key, inner in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").strip()
