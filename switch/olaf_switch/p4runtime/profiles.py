"""The members and groups of action profiles and selectors."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from finsy.proto import p4i, p4r

from olaf_switch.errors import InvalidArgumentError, TableFullError, UnsupportedError
from olaf_switch.p4runtime import actions
from olaf_switch.p4runtime.store import DELETE, INSERT, MODIFY, Change, Store

_MAX_TOTAL_WEIGHT = 4096


class Members(Store):
    def write(self, change: Change, member: p4r.ActionProfileMember) -> None:
        info = self.schema.action_profiles[member.action_profile_id]
        profile = self.switch.action_profile(info.preamble.name)
        if not member.member_id:
            raise InvalidArgumentError("a member id cannot be 0")
        if change == DELETE:
            profile.delete_member(member.member_id)
            return
        # All the tables that share a profile have the same actions.
        table = self.schema.tables[next(iter(info.table_ids), 0)]
        action = actions.decode_action(
            self.schema, table, member.action, p4i.ActionRef.DEFAULT_ONLY
        )
        write = profile.insert_member if change == INSERT else profile.modify_member
        write(member.member_id, action)

    def read(self, query: p4r.ActionProfileMember) -> Iterator[p4r.ActionProfileMember]:
        for info in self.schema.action_profiles.select(query.action_profile_id):
            for member_id, action in self.switch.action_profile(info.preamble.name).members.items():
                if query.member_id in (0, member_id):
                    yield p4r.ActionProfileMember(
                        action_profile_id=info.preamble.id,
                        member_id=member_id,
                        action=actions.encode_choice(self.schema, action).action,
                    )

    def snapshot(self) -> Iterator[tuple[Change, p4r.ActionProfileMember]]:
        return ((INSERT, member) for member in self.read(p4r.ActionProfileMember()))


@dataclass
class Groups(Store):
    """The switch has no weights, so a member appears in its group as often as its weight says."""

    _max_sizes: dict[tuple[int, int], int] = field(default_factory=dict)

    def write(self, change: Change, group: p4r.ActionProfileGroup) -> None:
        info = self.schema.action_profiles[group.action_profile_id]
        profile = self.switch.action_profile(info.preamble.name)
        place = (group.action_profile_id, group.group_id)
        if not group.group_id:
            raise InvalidArgumentError("a group id cannot be 0")
        if change == DELETE:
            profile.delete_group(group.group_id)
            self._max_sizes.pop(place, None)
            return
        if change == MODIFY and self._max_sizes.get(place, group.max_size) != group.max_size:
            raise InvalidArgumentError("a group's max_size cannot change")
        write = profile.insert_group if change == INSERT else profile.modify_group
        write(group.group_id, _weighted_members(info, group))
        self._max_sizes[place] = group.max_size

    def read(self, query: p4r.ActionProfileGroup) -> Iterator[p4r.ActionProfileGroup]:
        for info in self.schema.action_profiles.select(query.action_profile_id):
            for group_id, members in self.switch.action_profile(info.preamble.name).groups.items():
                if query.group_id in (0, group_id):
                    group = p4r.ActionProfileGroup(
                        action_profile_id=info.preamble.id,
                        group_id=group_id,
                        max_size=self._max_sizes.get((info.preamble.id, group_id), 0),
                    )
                    for member_id, weight in Counter(members).items():
                        group.members.add(member_id=member_id, weight=weight)
                    yield group

    def snapshot(self) -> Iterator[tuple[Change, p4r.ActionProfileGroup]]:
        return ((INSERT, group) for group in self.read(p4r.ActionProfileGroup()))


def _weighted_members(info: p4i.ActionProfile, group: p4r.ActionProfileGroup) -> list[int]:
    weights = {member.member_id: member.weight for member in group.members}
    if len(weights) < len(group.members) or any(weight <= 0 for weight in weights.values()):
        raise InvalidArgumentError("a group lists each member once, with a weight above 0")
    if any(member.watch or member.watch_port for member in group.members):
        raise UnsupportedError("watch ports")
    if group.max_size < 0 or 0 < info.max_group_size < group.max_size:
        raise InvalidArgumentError(f"{info.preamble.name} has no groups of {group.max_size}")
    size = len(weights) if info.HasField("sum_of_members") else sum(weights.values())
    if 0 < (limit := group.max_size or info.max_group_size) < size:
        raise TableFullError(f"the group's size is {size}, over its limit of {limit}")
    if sum(weights.values()) > _MAX_TOTAL_WEIGHT:
        raise TableFullError(f"a group's weights add up to at most {_MAX_TOTAL_WEIGHT}")
    return list(Counter(weights).elements())
