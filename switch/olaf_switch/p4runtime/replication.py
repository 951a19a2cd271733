"""Multicast groups and clone sessions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from finsy.proto import p4r

from olaf_switch.control.replication import ReplicaLists
from olaf_switch.entries import Replica
from olaf_switch.errors import InvalidArgumentError, UnsupportedError
from olaf_switch.p4runtime import bytestrings
from olaf_switch.p4runtime.store import DELETE, INSERT, Change, Store

_Entry = p4r.PacketReplicationEngineEntry
_GROUP, _SESSION = "multicast_group_entry", "clone_session_entry"
_ID_FIELDS = {_GROUP: "multicast_group_id", _SESSION: "session_id"}
_PORT_BITS = 9


@dataclass
class Replication(Store):
    _as_written: dict[tuple[str, int], _Entry] = field(default_factory=dict)
    """A port has two spellings, and a client must read back the one that it used."""

    def write(self, change: Change, entry: _Entry) -> None:
        kind, number = _identify(entry)
        if number == 0:
            raise InvalidArgumentError(f"{_ID_FIELDS[kind]} cannot be 0")
        lists = self._lists(kind)
        if change == DELETE:
            lists.delete(number)
            self._as_written.pop((kind, number), None)
            return
        if entry.clone_session_entry.class_of_service:
            raise UnsupportedError("a clone session's class_of_service")
        if entry.clone_session_entry.packet_length_bytes:
            raise UnsupportedError("a clone session's packet_length_bytes")
        (lists.insert if change == INSERT else lists.modify)(number, _replicas(entry, kind))
        self._as_written[kind, number] = _canonical(entry, kind)

    def read(self, query: _Entry) -> Iterator[_Entry]:
        kind, wanted = _identify(query)
        for number, replicas in self._lists(kind).read().items():
            if wanted in (0, number):
                written = self._as_written.get((kind, number))
                is_current = written is not None and _replicas(written, kind) == replicas
                yield written if written and is_current else _encode(kind, number, replicas)

    def snapshot(self) -> Iterator[tuple[Change, _Entry]]:
        for kind in _ID_FIELDS:
            yield from ((INSERT, entry) for entry in self.read(_encode(kind, 0, ())))

    def _lists(self, kind: str) -> ReplicaLists:
        return self.switch.multicast_groups if kind == _GROUP else self.switch.clone_sessions


def _identify(entry: _Entry) -> tuple[str, int]:
    kind = entry.WhichOneof("type")
    if kind is None:
        raise InvalidArgumentError("the entry is neither a multicast group nor a clone session")
    return kind, getattr(getattr(entry, kind), _ID_FIELDS[kind])


def _replicas(entry: _Entry, kind: str) -> tuple[Replica, ...]:
    return tuple(map(_decode_replica, getattr(entry, kind).replicas))


def _decode_replica(replica: p4r.Replica) -> Replica:
    if getattr(replica, "backup_replicas", None):  # Stubs older than P4Runtime 1.5 lack it.
        raise UnsupportedError("backup replicas")
    if replica.HasField("port"):
        return Replica(bytestrings.decode(replica.port, _PORT_BITS, "a port"), replica.instance)
    return Replica(replica.egress_port, replica.instance)


def _canonical(entry: _Entry, kind: str) -> _Entry:
    copy = _Entry()
    copy.CopyFrom(entry)
    for replica in getattr(copy, kind).replicas:
        if replica.HasField("port"):
            replica.port = bytestrings.encode(int.from_bytes(replica.port))
    return copy


def _encode(kind: str, number: int, replicas: Sequence[Replica]) -> _Entry:
    entry = _Entry()
    inner = getattr(entry, kind)
    setattr(inner, _ID_FIELDS[kind], number)
    for port, instance in replicas:
        inner.replicas.add(port=bytestrings.encode(port), instance=instance)
    return entry
