"""Table entries, default ones included."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from finsy.proto import p4i, p4r

from olaf_switch.control.matches import Key
from olaf_switch.control.tables import Table
from olaf_switch.entries import Entry
from olaf_switch.errors import (
    ImmutableError,
    InvalidArgumentError,
    NotFoundError,
    UnsupportedError,
)
from olaf_switch.p4runtime import actions, readings
from olaf_switch.p4runtime.matches import decode_key, identify, name_entry
from olaf_switch.p4runtime.store import DELETE, INSERT, MODIFY, Change, Store


class _Cookie(NamedTuple):
    """What a controller may keep on an entry, and gets back unread."""

    metadata: bytes = b""
    controller_metadata: int = 0


@dataclass
class TableEntries(Store):
    _cookies: dict[tuple[int, Key | None, int], _Cookie] = field(default_factory=dict)
    """By table id, key and priority. The default entry's key is None."""

    def write(self, change: Change, entry: p4r.TableEntry) -> None:
        info = self.schema.tables[entry.table_id]
        table = self.switch.table(info.preamble.name)
        if entry.is_const:
            raise InvalidArgumentError("is_const must be false in a write")
        if change != DELETE:
            _check_extras(info, table, entry)
        key: Key | None = None
        if entry.is_default_action:
            self._write_default(info, table, change, entry)
        else:
            key, _ = identify(info, entry)
            self._write_keyed(info, table, change, entry, key)
        place = (entry.table_id, key, entry.priority)
        if change == DELETE or (key is None and not entry.HasField("action")):
            self._cookies.pop(place, None)
        else:
            self._cookies[place] = _Cookie(entry.metadata, entry.controller_metadata)

    def read(self, query: p4r.TableEntry) -> Iterator[p4r.TableEntry]:
        if query.match and (query.is_default_action or not query.table_id):
            raise InvalidArgumentError("a key needs a table id, and a default entry has no key")
        for info in self.schema.tables.select(query.table_id):
            table = self.switch.table(info.preamble.name)
            if query.is_default_action:
                found = [self._encode_default(info, table)]
            else:
                found = [self._encode(info, table, e, query) for e in _select(info, table, query)]
            yield from (entry for entry in found if _passes(entry, query))

    def snapshot(self) -> Iterator[tuple[Change, p4r.TableEntry]]:
        yield from ((INSERT, e) for e in self.read(p4r.TableEntry()) if not e.is_const)
        for info in self.schema.tables:
            table = self.switch.table(info.preamble.name)
            if table.default != table.spec.default or (info.preamble.id, None, 0) in self._cookies:
                yield MODIFY, self._encode_default(info, table)

    def _write_default(
        self, info: p4i.Table, table: Table, change: Change, entry: p4r.TableEntry
    ) -> None:
        if change != MODIFY:
            raise InvalidArgumentError("the default entry always exists, so it takes only MODIFY")
        if entry.match or entry.priority or entry.idle_timeout_ns:
            raise InvalidArgumentError("the default entry has no key, priority or idle timeout")
        if entry.HasField("counter_data") or entry.HasField("meter_config"):
            raise UnsupportedError("direct counters and meters on a default entry")
        if _has_const_default(info):
            raise ImmutableError(f"the default action of {info.preamble.name} is const")
        if entry.HasField("action"):
            call, barred = entry.action.action, p4i.ActionRef.TABLE_ONLY
            table.set_default(actions.decode_action(self.schema, info, call, barred))
        else:
            table.reset_default()

    def _write_keyed(
        self, info: p4i.Table, table: Table, change: Change, entry: p4r.TableEntry, key: Key
    ) -> None:
        keeps_action = change == MODIFY and not entry.HasField("action")
        if not keeps_action:
            _check_mutable(info, table)
        if change == DELETE:
            table.delete(key, entry.priority)
            return
        # Everything is decoded before anything changes, so a bad update has no effect.
        count = readings.decode_count(entry.counter_data)
        has_rates = entry.HasField("meter_config")
        rates = readings.decode_rates(entry.meter_config) if has_rates else None
        if keeps_action:
            table.get(key, entry.priority)
        else:
            new = Entry(key, actions.decode_choice(self.schema, info, entry.action), entry.priority)
            (table.insert if change == INSERT else table.modify)(new)
        if entry.HasField("counter_data"):
            table.write_counter(key, entry.priority, count)
        if table.spec.meter:
            table.write_meter(key, entry.priority, rates)

    def _encode(
        self, info: p4i.Table, table: Table, entry: Entry, query: p4r.TableEntry
    ) -> p4r.TableEntry:
        result, where = name_entry(info, entry), (entry.key, entry.priority)
        result.action.CopyFrom(actions.encode_choice(self.schema, entry.action))
        result.is_const = table.spec.const_entries
        result.metadata, result.controller_metadata = self._cookie(info, *where)
        if query.HasField("counter_data") and table.spec.has_counters:
            result.counter_data.CopyFrom(readings.encode_count(table.read_counter(*where)))
        wants_rates = query.HasField("meter_config") and table.spec.meter
        if wants_rates and (config := readings.encode_rates(table.read_meter(*where))):
            result.meter_config.CopyFrom(config)
        return result

    def _encode_default(self, info: p4i.Table, table: Table) -> p4r.TableEntry:
        result = p4r.TableEntry(
            table_id=info.preamble.id, is_default_action=True, is_const=_has_const_default(info)
        )
        if table.default is not None:
            result.action.CopyFrom(actions.encode_choice(self.schema, table.default))
        result.metadata, result.controller_metadata = self._cookie(info, None, 0)
        return result

    def _cookie(self, info: p4i.Table, key: Key | None, priority: int) -> _Cookie:
        return self._cookies.get((info.preamble.id, key, priority), _Cookie())


def _has_const_default(info: p4i.Table) -> bool:
    """P4Runtime fixes the default of a table that has an action profile."""
    return bool(info.const_default_action_id or info.implementation_id)


def _check_mutable(info: p4i.Table, table: Table) -> None:
    if info.is_const_table:
        raise ImmutableError(f"the entries of {info.preamble.name} are const")
    if table.spec.const_entries:
        raise UnsupportedError(f"changes to a table with initial entries, like {table.spec.name}")


def _check_extras(info: p4i.Table, table: Table, entry: p4r.TableEntry) -> None:
    name = info.preamble.name
    if entry.HasField("counter_data") and not table.spec.has_counters:
        raise InvalidArgumentError(f"{name} has no direct counter")
    if entry.HasField("meter_config") and not table.spec.meter:
        raise InvalidArgumentError(f"{name} has no direct meter")
    if entry.HasField("meter_counter_data"):
        raise UnsupportedError("a meter's counters by colour")
    if entry.HasField("time_since_last_hit"):
        raise InvalidArgumentError("time_since_last_hit cannot be written")
    if entry.idle_timeout_ns and info.idle_timeout_behavior == info.NO_TIMEOUT:
        raise InvalidArgumentError(f"{name} has no idle timeout")
    if entry.idle_timeout_ns:
        raise UnsupportedError("idle timeouts")


def _select(info: p4i.Table, table: Table, query: p4r.TableEntry) -> list[Entry]:
    """The entries that have the query's key, or all of them."""
    if query.HasField("time_since_last_hit"):
        raise UnsupportedError("idle timeouts")
    if not query.match:
        return table.entries()
    key = decode_key(info.match_fields, query.match)
    if table.spec.has_priority and not query.priority:
        return [entry for entry in table.entries() if entry.key == key]
    with contextlib.suppress(NotFoundError):
        return [table.get(key, query.priority)]
    return []


def _passes(entry: p4r.TableEntry, query: p4r.TableEntry) -> bool:
    """A filter that is left unset lets everything through."""
    filters = (
        (query.priority, entry.priority),
        (query.metadata, entry.metadata),
        (query.controller_metadata, entry.controller_metadata),
        (query.action.action.action_id, entry.action.action.action_id),
    )
    return all(wanted == actual for wanted, actual in filters if wanted)
