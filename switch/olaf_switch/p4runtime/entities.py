"""Hands each update and query of a batch to the code for its kind of entity."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

from finsy.proto import p4r

from olaf_switch.errors import InvalidArgumentError, SwitchError, UnsupportedError
from olaf_switch.p4runtime import arrays, direct, profiles
from olaf_switch.p4runtime.errors import BatchError
from olaf_switch.p4runtime.replication import Replication
from olaf_switch.p4runtime.schema import Schema
from olaf_switch.p4runtime.store import Change
from olaf_switch.p4runtime.tables import TableEntries
from olaf_switch.p4runtime.value_sets import ValueSets
from olaf_switch.switch import Switch

_Item = TypeVar("_Item")

_ONLY_MODIFIED = {
    "counter_entry",
    "direct_counter_entry",
    "direct_meter_entry",
    "meter_entry",
    "register_entry",
    "value_set_entry",
}


class _Handler(Protocol):
    """What each store offers. Every message is of that store's kind."""

    def write(self, change: Change, message: Any, /) -> None: ...

    def read(self, query: Any, /) -> Iterator[Any]: ...

    def snapshot(self) -> Iterator[tuple[Change, Any]]:
        """The writes that would bring a newly loaded program to the present state."""


class Entities:
    """The state of one loaded program."""

    def __init__(self, switch: Switch, schema: Schema) -> None:
        self.schema = schema
        # In an order in which they can be restored: what is referred to comes first.
        self._stores: dict[str, _Handler] = {
            "action_profile_member": profiles.Members(switch, schema),
            "action_profile_group": profiles.Groups(switch, schema),
            "table_entry": TableEntries(switch, schema),
            "direct_counter_entry": direct.DirectCounters(switch, schema),
            "direct_meter_entry": direct.DirectMeters(switch, schema),
            "counter_entry": arrays.Counters(switch, schema),
            "meter_entry": arrays.Meters(switch, schema),
            "register_entry": arrays.Registers(switch, schema),
            "value_set_entry": ValueSets(switch, schema),
            "packet_replication_engine_entry": Replication(switch, schema),
        }

    def write(self, updates: Iterable[p4r.Update]) -> None:
        _for_each(updates, self._write_one)

    def read_into(self, found: list[p4r.Entity], queries: Iterable[p4r.Entity]) -> None:
        _for_each(queries, lambda query: found.extend(self._read_one(query)))

    def snapshot(self) -> list[p4r.Update]:
        return [
            p4r.Update(type=change, entity=p4r.Entity(**{kind: message}))
            for kind, store in self._stores.items()
            for change, message in store.snapshot()
        ]

    def _write_one(self, update: p4r.Update) -> None:
        kind = self._kind_of(update.entity)
        if update.type not in (update.INSERT, update.MODIFY, update.DELETE):
            raise InvalidArgumentError("the update is not an INSERT, a MODIFY or a DELETE")
        if kind in _ONLY_MODIFIED and update.type != update.MODIFY:
            raise InvalidArgumentError(f"a {kind} always exists, so it takes only MODIFY")
        self._stores[kind].write(update.type, getattr(update.entity, kind))

    def _read_one(self, query: p4r.Entity) -> list[p4r.Entity]:
        if query.digest_entry == p4r.DigestEntry() and query.HasField("digest_entry"):
            return []  # None can be written, and clients that clear a switch ask for them all.
        kind = self._kind_of(query)
        return [p4r.Entity(**{kind: m}) for m in self._stores[kind].read(getattr(query, kind))]

    def _kind_of(self, entity: p4r.Entity) -> str:
        kind = entity.WhichOneof("entity")
        if kind is None:
            raise InvalidArgumentError("the entity is empty")
        if kind not in self._stores:
            raise UnsupportedError(f"the entity {kind}")
        return kind


def _for_each(batch: Iterable[_Item], handle: Callable[[_Item], None]) -> None:
    outcomes: list[SwitchError | None] = []
    for item in batch:
        try:
            handle(item)
            outcomes.append(None)
        except SwitchError as error:
            outcomes.append(error)
    if any(outcomes):
        raise BatchError(outcomes)
