"""Turns the names and numbers of `add` and `setdefault` into the switch's entries."""

from olaf_switch.entries import Action, Entry, Exact, Match
from olaf_switch.errors import UnsupportedError
from olaf_switch.program import TableSpec
from olaf_switch.stf.commands import Add, Call
from olaf_switch.stf.keys import parse_match
from olaf_switch.stf.names import resolve


def entry_of(table: TableSpec, add: Add) -> Entry:
    names = [key.name for key in table.keys]
    texts = {resolve(f"key of {table.name}", name, names): text for name, text in add.keys.items()}
    if len(texts) < len(add.keys):
        raise ValueError("two of the keys name the same field")
    key: list[Match | None] = []
    for spec in table.keys:
        if spec.name in texts:
            key.append(parse_match(texts[spec.name], spec.kind, spec.width))
        else:  # As in p4c, an exact field that is left out is 0.
            key.append(Exact(0) if spec.kind == "exact" else None)
    priority = (add.priority or 0) if table.has_priority else 0
    return Entry(tuple(key), action_of(table, add.call), priority)


def action_of(table: TableSpec, call: Call) -> Action:
    if table.profile:
        raise UnsupportedError(f"STF entries for a table with an action profile ({table.name})")
    action = table.actions[resolve(f"action of {table.name}", call.action, table.actions)]
    names = [param.name for param in action.params]
    if call.arguments.keys() != set(names):
        raise ValueError(f"{action.name} takes ({', '.join(names)})")
    return Action(action.name, tuple(call.arguments[name] for name in names))
