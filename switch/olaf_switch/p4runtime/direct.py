"""Direct counters and meters, which are named by the table entry that they belong to."""

from collections.abc import Callable, Iterator

from finsy.proto import p4r

from olaf_switch.control.tables import Table
from olaf_switch.entries import Entry
from olaf_switch.errors import InvalidArgumentError, UnsupportedError
from olaf_switch.p4runtime import readings
from olaf_switch.p4runtime.matches import identify, name_entry
from olaf_switch.p4runtime.store import MODIFY, Change, Store
from olaf_switch.program import TableSpec

_HAS: dict[str, Callable[[TableSpec], bool]] = {
    "counter": lambda spec: spec.has_counters,
    "meter": lambda spec: spec.meter is not None,
}


class DirectCounters(Store):
    def write(self, _: Change, update: p4r.DirectCounterEntry) -> None:
        table, entry = _find(self, "counter", update.table_entry)
        if update.HasField("data"):
            table.write_counter(entry.key, entry.priority, readings.decode_count(update.data))

    def read(self, query: p4r.DirectCounterEntry) -> Iterator[p4r.DirectCounterEntry]:
        for table, entry, name in _select(self, "counter", query.table_entry):
            count = table.read_counter(entry.key, entry.priority)
            yield p4r.DirectCounterEntry(table_entry=name, data=readings.encode_count(count))

    def snapshot(self) -> Iterator[tuple[Change, p4r.DirectCounterEntry]]:
        return ((MODIFY, e) for e in self.read(p4r.DirectCounterEntry()) if e.data.ListFields())


class DirectMeters(Store):
    def write(self, _: Change, update: p4r.DirectMeterEntry) -> None:
        table, entry = _find(self, "meter", update.table_entry)
        table.write_meter(entry.key, entry.priority, readings.rates_to_write(update))

    def read(self, query: p4r.DirectMeterEntry) -> Iterator[p4r.DirectMeterEntry]:
        for table, entry, name in _select(self, "meter", query.table_entry):
            rates = table.read_meter(entry.key, entry.priority)
            yield p4r.DirectMeterEntry(table_entry=name, config=readings.encode_rates(rates))

    def snapshot(self) -> Iterator[tuple[Change, p4r.DirectMeterEntry]]:
        return ((MODIFY, e) for e in self.read(p4r.DirectMeterEntry()) if e.HasField("config"))


def _find(store: Store, resource: str, name: p4r.TableEntry) -> tuple[Table, Entry]:
    table = _table_with(store, resource, name)
    return table, table.get(*identify(store.schema.tables[name.table_id], name))


def _select(
    store: Store, resource: str, query: p4r.TableEntry
) -> Iterator[tuple[Table, Entry, p4r.TableEntry]]:
    """One entry for a query with a key; else all those of one table, or of every table."""
    if query.match or query.is_default_action:
        table, entry = _find(store, resource, query)
        yield table, entry, name_entry(store.schema.tables[query.table_id], entry)
        return
    if query.table_id:
        _table_with(store, resource, query)
    for info in store.schema.tables.select(query.table_id):
        table = store.switch.table(info.preamble.name)
        for entry in table.entries() if _HAS[resource](table.spec) else ():
            if query.priority in (0, entry.priority):
                yield table, entry, name_entry(info, entry)


def _table_with(store: Store, resource: str, name: p4r.TableEntry) -> Table:
    if name.is_default_action:
        raise UnsupportedError("direct counters and meters on a default entry")
    table = store.switch.table(store.schema.tables[name.table_id].preamble.name)
    if not _HAS[resource](table.spec):
        raise InvalidArgumentError(f"{table.spec.name} has no direct {resource}")
    return table
