"""A match-action table: its entries, its default action, and its direct counters and meters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from olaf_switch.control import arrays
from olaf_switch.control.calls import Actions
from olaf_switch.control.matches import Key, normalise
from olaf_switch.control.profiles import ActionProfile
from olaf_switch.control.rows import Rows
from olaf_switch.entries import Action, Count, Entry, Group, Lpm, Match, Member, MeterRates
from olaf_switch.errors import (
    AlreadyExistsError,
    ImmutableError,
    InvalidArgumentError,
    NotFoundError,
    TableFullError,
)
from olaf_switch.native.lock import Lock
from olaf_switch.program import TableSpec
from olaf_switch.runtime.lookup import Call, Row, TableHead

_MAX_PRIORITY = (1 << 31) - 1

Target = Action | Member | Group


@dataclass
class _Stored:
    entry: Entry
    row: Row
    call: Call


class Table:
    def __init__(
        self,
        spec: TableSpec,
        head: TableHead,
        actions: Actions,
        profile: ActionProfile | None,
        lock: Lock,
    ) -> None:
        self.spec = spec
        self._head, self._actions, self._profile, self._lock = head, actions, profile, lock
        self._rows = Rows(spec, head)
        self._stored: dict[tuple[Key, int], _Stored] = {}
        self._default: Target | None = None
        self._install_default(spec.default)
        for entry in spec.entries:
            self._add(replace(entry, key=normalise(spec, entry.key)))

    def insert(self, entry: Entry) -> None:
        self._check_mutable()
        self._check(entry.action)
        with self._lock:
            key, _ = identity = self._identity(entry.key, entry.priority)
            if identity not in self._stored and len(self._stored) >= self.spec.size:
                raise TableFullError(f"{self.spec.name} is full, at {self.spec.size} entries")
            self._add(replace(entry, key=key))

    def modify(self, entry: Entry) -> None:
        self._check_mutable()
        self._check(entry.action)
        with self._lock:
            stored = self._find(entry.key, entry.priority)
            stored.row.call = stored.call = self._hold(entry.action)
            self._let_go(stored.entry.action)
            stored.entry = replace(stored.entry, action=entry.action)

    def delete(self, key: Sequence[Match | None], priority: int = 0) -> None:
        self._check_mutable()
        with self._lock:
            stored = self._find(key, priority)
            self._rows.remove(stored.row)
            self._let_go(stored.entry.action)
            del self._stored[stored.entry.key, priority]

    def clear(self) -> None:
        with self._lock:
            for key, priority in list(self._stored):
                self.delete(key, priority)

    def get(self, key: Sequence[Match | None], priority: int = 0) -> Entry:
        with self._lock:
            return self._find(key, priority).entry

    def entries(self) -> list[Entry]:
        """Oldest first. A match of anything is None, and bits outside a mask are cleared."""
        with self._lock:
            return [stored.entry for stored in self._stored.values()]

    @property
    def default(self) -> Target | None:
        return self._default

    def set_default(self, action: Target) -> None:
        self._check_default_mutable()
        self._check(action)
        self._install_default(action)

    def reset_default(self) -> None:
        """Go back to the program's own default action."""
        self._check_default_mutable()
        self._install_default(self.spec.default)

    def read_counter(self, key: Sequence[Match | None], priority: int = 0) -> Count:
        with self._lock:
            return arrays.read_count(self._counted(key, priority).counter)

    def write_counter(self, key: Sequence[Match | None], priority: int, count: Count) -> None:
        with self._lock:
            arrays.write_count(self._counted(key, priority).counter, count)

    def clear_counters(self) -> None:
        with self._lock:
            for stored in self._stored.values() if self.spec.has_counters else ():
                arrays.write_count(stored.row.counter, Count(0, 0))

    def read_meter(self, key: Sequence[Match | None], priority: int = 0) -> MeterRates | None:
        with self._lock:
            return arrays.read_rates(self._metered(key, priority).meter)

    def write_meter(
        self, key: Sequence[Match | None], priority: int, rates: MeterRates | None
    ) -> None:
        with self._lock:
            arrays.write_rates(self._metered(key, priority).meter, rates)

    def _add(self, entry: Entry) -> None:
        if (entry.key, entry.priority) in self._stored:
            raise AlreadyExistsError(f"{self.spec.name} already has an entry for {entry.key}")
        prefix_len = sum(match.prefix_len for match in entry.key if isinstance(match, Lpm))
        call = self._hold(entry.action)
        row = self._rows.add(
            entry.key, entry.priority if self.spec.has_priority else prefix_len, call
        )
        if isinstance(entry.action, Action):
            entry = replace(entry, action=self._actions.unsigned(entry.action))
        self._stored[entry.key, entry.priority] = _Stored(entry, row, call)

    def _install_default(self, action: Target | None) -> None:
        with self._lock:
            self._head.default = self._default_call = self._hold(action)
            self._let_go(self._default)
            self._default = self._actions.unsigned(action) if isinstance(action, Action) else action

    def _hold(self, action: Target | None) -> Call:
        if action is None or isinstance(action, Action):
            return self._actions.new_call(action)
        assert self._profile
        return self._profile.hold(action)

    def _let_go(self, action: Target | None) -> None:
        if self._profile and isinstance(action, Member | Group):
            self._profile.let_go(action)

    def _check(self, action: Target) -> None:
        if isinstance(action, Action) == bool(self._profile):
            wanted = f"members or groups of {self.spec.profile}" if self._profile else "actions"
            raise InvalidArgumentError(f"{self.spec.name} takes {wanted}, not {action}")
        if isinstance(action, Action):
            self._actions.check(action)

    def _check_mutable(self) -> None:
        if self.spec.const_entries:
            raise ImmutableError(f"the entries of {self.spec.name} are const")

    def _check_default_mutable(self) -> None:
        if self.spec.const_default:
            raise ImmutableError(f"the default action of {self.spec.name} is const")

    def _identity(self, key: Sequence[Match | None], priority: int) -> tuple[Key, int]:
        if not self.spec.keys:
            raise InvalidArgumentError(f"{self.spec.name} has no key, so only a default action")
        if not 0 <= priority <= (_MAX_PRIORITY if self.spec.has_priority else 0):
            raise InvalidArgumentError(
                f"entries of {self.spec.name} cannot have priority {priority}"
            )
        return normalise(self.spec, key), priority

    def _find(self, key: Sequence[Match | None], priority: int) -> _Stored:
        stored = self._stored.get(self._identity(key, priority))
        if stored is None:
            raise NotFoundError(f"{self.spec.name} has no entry for {tuple(key)}")
        return stored

    def _counted(self, key: Sequence[Match | None], priority: int) -> Row:
        if not self.spec.has_counters:
            raise InvalidArgumentError(f"{self.spec.name} has no direct counter")
        return self._find(key, priority).row

    def _metered(self, key: Sequence[Match | None], priority: int) -> Row:
        if not self.spec.meter:
            raise InvalidArgumentError(f"{self.spec.name} has no direct meter")
        return self._find(key, priority).row
