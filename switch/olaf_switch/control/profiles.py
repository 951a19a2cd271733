"""An action profile or selector: the members and groups that its tables' entries refer to."""

from collections import Counter
from collections.abc import Iterable

from olaf_switch.control.calls import Actions
from olaf_switch.entries import Action, Group, Member
from olaf_switch.errors import (
    AlreadyExistsError,
    InUseError,
    InvalidArgumentError,
    NotFoundError,
    TableFullError,
)
from olaf_switch.native.lock import Lock
from olaf_switch.native.memory import WORD_BYTES, Words
from olaf_switch.program import ProfileSpec
from olaf_switch.runtime.lookup import Call

_MAX_GROUP_SIZE = 1 << 12


class ActionProfile:
    """Members and groups are changed in place, as table rows point at them."""

    def __init__(self, spec: ProfileSpec, actions: Actions, lock: Lock) -> None:
        self.spec = spec
        self._actions, self._lock = actions, lock
        self._members: dict[int, Action] = {}
        self._groups: dict[int, tuple[int, ...]] = {}
        self._calls: dict[Member | Group, Call] = {}
        self._uses: Counter[Member | Group] = Counter()

    @property
    def members(self) -> dict[int, Action]:
        return dict(self._members)

    @property
    def groups(self) -> dict[int, tuple[int, ...]]:
        return dict(self._groups)

    def insert_member(self, member_id: int, action: Action) -> None:
        self._actions.check(action)
        with self._lock:
            self._check_new(Member(member_id))
            if len(self._members) >= self.spec.size:
                raise TableFullError(f"{self.spec.name} is full, at {self.spec.size} members")
            self._calls[Member(member_id)] = self._actions.new_call(action)
            self._members[member_id] = action

    def modify_member(self, member_id: int, action: Action) -> None:
        self._actions.check(action)
        with self._lock:
            self._actions.rewrite(self._call(Member(member_id)), action)
            self._members[member_id] = action

    def delete_member(self, member_id: int) -> None:
        with self._lock:
            self._remove(Member(member_id))
            del self._members[member_id]

    def insert_group(self, group_id: int, member_ids: Iterable[int]) -> None:
        if not self.spec.has_selector:
            raise InvalidArgumentError(f"{self.spec.name} is not a selector, so it has no groups")
        with self._lock:
            self._check_new(Group(group_id))
            call = Call.allocate(extra_bytes=_MAX_GROUP_SIZE * WORD_BYTES)
            self._fill_group(group_id, call, tuple(member_ids))
            self._calls[Group(group_id)] = call

    def modify_group(self, group_id: int, member_ids: Iterable[int]) -> None:
        with self._lock:
            self._fill_group(group_id, self._call(Group(group_id)), tuple(member_ids))

    def delete_group(self, group_id: int) -> None:
        with self._lock:
            self._remove(Group(group_id))
            self._uses.subtract(map(Member, self._groups.pop(group_id)))

    def hold(self, target: Member | Group) -> Call:
        """For a table that starts to refer to it."""
        call = self._call(target)
        self._uses[target] += 1
        return call

    def let_go(self, target: Member | Group) -> None:
        self._uses[target] -= 1

    def _fill_group(self, group_id: int, group: Call, member_ids: tuple[int, ...]) -> None:
        if len(member_ids) > _MAX_GROUP_SIZE:
            raise TableFullError(f"a group holds at most {_MAX_GROUP_SIZE} members")
        calls = [self._call(Member(member_id)) for member_id in member_ids]
        for index, call in enumerate(calls):
            Words(group + 1)[index] = call.address
        group.member_count = len(calls)
        self._uses.subtract(map(Member, self._groups.get(group_id, ())))
        self._uses.update(map(Member, member_ids))
        self._groups[group_id] = member_ids

    def _call(self, target: Member | Group) -> Call:
        if target not in self._calls:
            raise NotFoundError(f"{self.spec.name} has no {target}")
        return self._calls[target]

    def _check_new(self, target: Member | Group) -> None:
        if target in self._calls:
            raise AlreadyExistsError(f"{self.spec.name} already has {target}")

    def _remove(self, target: Member | Group) -> None:
        self._call(target)
        if self._uses[target]:
            raise InUseError(f"{target} of {self.spec.name} is still in use")
        del self._calls[target]
