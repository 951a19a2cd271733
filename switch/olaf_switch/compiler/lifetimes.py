"""Finds the fields that can be local variables of one stage, instead of part of the packet.

These are mostly p4c's temporaries. LLVM keeps them in machine registers, and the switch need not
clear or copy them for each packet.
"""

from collections import defaultdict
from collections.abc import Iterator

from olaf_switch.program import VALID_FIELD, Json, Program

_SEEN_BY_COPIES = ("calculations", "checksums", "deparsers", "field_lists", "meter_arrays")


class Lifetimes:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._users: dict[tuple[str, str], set[str]] = defaultdict(set)
        actions = {raw["id"]: raw for raw in program.section("actions")}
        self._note("parser", program.section("parsers"))
        for raw in program.section("pipelines"):
            called = [actions[i] for table in raw["tables"] for i in table["action_ids"]]
            self._note(raw["name"], [raw, called])
        for section in _SEEN_BY_COPIES:
            self._note("all", program.section(section))
        for raw in program.section("deparsers"):
            self._note("all", [{"type": "header", "value": name} for name in raw["order"]])

    def is_local_metadata(self, header: str, field: str) -> bool:
        users = self._users[header, field]
        return len(users) <= 1 and "all" not in users

    def is_local_header(self, header: str) -> bool:
        """Not in egress, since an egress clone keeps its headers."""
        fields = [*self._program.headers[header], VALID_FIELD]
        users = {user for field in fields for user in self._users[header, field]}
        return users <= {"parser"} or users <= {"ingress"}

    def _note(self, user: str, node: Json) -> None:
        for field in self._mentions(node):
            self._users[field].add(user)

    def _mentions(self, node: Json) -> Iterator[tuple[str, str]]:
        match node:
            case [str(header), str(name)]:
                yield header, name
            case {"type": "header" | "regular", "value": str(header)}:
                yield from (
                    (header, name) for name in [*self._program.headers[header], VALID_FIELD]
                )
            case dict() | list():
                for child in node.values() if isinstance(node, dict) else node:
                    yield from self._mentions(child)
