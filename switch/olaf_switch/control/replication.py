"""Multicast groups and clone sessions. Either is a numbered list of replicas."""

from collections.abc import Iterable

from olaf_switch.control.calls import check_fits
from olaf_switch.entries import Replica
from olaf_switch.errors import AlreadyExistsError, InvalidArgumentError, NotFoundError
from olaf_switch.native.lock import Lock
from olaf_switch.native.memory import Words
from olaf_switch.runtime.engine import Copies, Copy


class ReplicaLists:
    def __init__(self, kind: str, ids: range, lock: Lock) -> None:
        self._kind, self._ids, self._lock = kind, ids, lock
        self.addresses = Words.allocate(ids.stop)
        """Each list's `Copies` by id, for native code."""
        self._lists: dict[int, tuple[tuple[Replica, ...], Copies]] = {}

    def insert(self, list_id: int, replicas: Iterable[Replica]) -> None:
        with self._lock:
            self._check_id(list_id)
            if list_id in self._lists:
                raise AlreadyExistsError(f"{self._kind} {list_id} already exists")
            self._write(list_id, replicas)

    def modify(self, list_id: int, replicas: Iterable[Replica]) -> None:
        with self._lock:
            self._check_exists(list_id)
            self._write(list_id, replicas)

    def delete(self, list_id: int) -> None:
        with self._lock:
            self._check_exists(list_id)
            self.addresses[list_id] = 0
            del self._lists[list_id]

    def read(self) -> dict[int, tuple[Replica, ...]]:
        with self._lock:
            return {list_id: replicas for list_id, (replicas, _) in self._lists.items()}

    def _check_id(self, list_id: int) -> None:
        if list_id not in self._ids:
            first, last = self._ids[0], self._ids[-1]
            raise InvalidArgumentError(
                f"a {self._kind} is numbered {first} to {last}, not {list_id}"
            )

    def _check_exists(self, list_id: int) -> None:
        self._check_id(list_id)
        if list_id not in self._lists:
            raise NotFoundError(f"there is no {self._kind} {list_id}")

    def _write(self, list_id: int, given: Iterable[Replica]) -> None:
        replicas = tuple(Replica(*replica) for replica in given)
        if len(set(replicas)) < len(replicas):
            raise InvalidArgumentError(f"{self._kind} {list_id} has the same replica twice")
        copies = Copies.allocate(extra_bytes=len(replicas) * Copy.SIZE)
        copies.count = len(replicas)
        for index, replica in enumerate(replicas):
            check_fits("a port", replica.port, 9)
            check_fits("a replica's instance", replica.instance, 16)
            copy = Copy(copies + 1) + index
            copy.port, copy.instance = replica
        self.addresses[list_id] = copies.address
        self._lists[list_id] = replicas, copies
