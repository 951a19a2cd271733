"""Parser value sets."""

from collections.abc import Iterator

from finsy.proto import p4i, p4r

from olaf_switch.entries import Exact
from olaf_switch.errors import AlreadyExistsError, UnsupportedError
from olaf_switch.p4runtime.matches import decode_key, encode_key
from olaf_switch.p4runtime.store import MODIFY, Change, Store


class ValueSets(Store):
    def write(self, _: Change, entry: p4r.ValueSetEntry) -> None:
        info = self.schema.value_sets[entry.value_set_id]
        value_set = self.switch.value_set(info.preamble.name)
        if sum(field.bitwidth for field in info.match) != value_set.width:
            raise UnsupportedError(f"value sets with hidden fields, such as {value_set.name}")
        values = [_join(info, member) for member in entry.members]
        if len(set(values)) < len(values):
            raise AlreadyExistsError(f"a member of {info.preamble.name} is given twice")
        value_set.write(values)

    def read(self, query: p4r.ValueSetEntry) -> Iterator[p4r.ValueSetEntry]:
        for info in self.schema.value_sets.select(query.value_set_id):
            members = [_split(info, v) for v in self.switch.value_set(info.preamble.name).read()]
            yield p4r.ValueSetEntry(value_set_id=info.preamble.id, members=members)

    def snapshot(self) -> Iterator[tuple[Change, p4r.ValueSetEntry]]:
        return ((MODIFY, entry) for entry in self.read(p4r.ValueSetEntry()) if entry.members)


def _join(info: p4i.ValueSet, member: p4r.ValueSetMember) -> int:
    value = 0
    for field, match in zip(info.match, decode_key(info.match, member.match), strict=True):
        if not isinstance(match, Exact):
            raise UnsupportedError(f"value sets that are not exact, such as {info.preamble.name}")
        value = value << field.bitwidth | match.value
    return value


def _split(info: p4i.ValueSet, value: int) -> p4r.ValueSetMember:
    key: list[Exact] = []
    for field in reversed(info.match):
        value, part = divmod(value, 1 << field.bitwidth)
        key.insert(0, Exact(part))
    return p4r.ValueSetMember(match=encode_key(info.match, tuple(key)))
