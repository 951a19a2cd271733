"""Actions and their arguments, between P4Runtime's form and the switch's own."""

from finsy.proto import p4i, p4r

from olaf_switch.entries import Action, Group, Member
from olaf_switch.errors import InvalidArgumentError, UnsupportedError
from olaf_switch.p4runtime import bytestrings
from olaf_switch.p4runtime.errors import PermissionDeniedError
from olaf_switch.p4runtime.schema import Schema


def decode_choice(
    schema: Schema, table: p4i.Table, choice: p4r.TableAction
) -> Action | Member | Group:
    """What an entry other than the default one does."""
    name = table.preamble.name
    match choice.WhichOneof("type"), bool(table.implementation_id):
        case "action", False:
            return decode_action(schema, table, choice.action, p4i.ActionRef.DEFAULT_ONLY)
        case "action_profile_member_id", True:
            return Member(choice.action_profile_member_id)
        case "action_profile_group_id", True:
            return Group(choice.action_profile_group_id)
        case "action_profile_action_set", True:
            raise UnsupportedError("one-shot action sets; write members and a group")
        case _, True:
            raise InvalidArgumentError(f"an entry of {name} takes a member or a group")
    raise InvalidArgumentError(f"an entry of {name} takes an action")


def decode_action(
    schema: Schema, table: p4i.Table, call: p4r.Action, barred: p4i.ActionRef.Scope.ValueType
) -> Action:
    """One of the table's actions, unless its scope is `barred`."""
    reference = next((ref for ref in table.action_refs if ref.id == call.action_id), None)
    if reference is None:
        raise InvalidArgumentError(f"{table.preamble.name} has no action with id {call.action_id}")
    info = schema.actions[call.action_id]
    if reference.scope == barred:
        scope = p4i.ActionRef.Scope.Name(barred)
        raise PermissionDeniedError(f"{info.preamble.name} is {scope} in {table.preamble.name}")
    return Action(info.preamble.name, _decode_arguments(info, call))


def encode_choice(schema: Schema, choice: Action | Member | Group) -> p4r.TableAction:
    if isinstance(choice, Member):
        return p4r.TableAction(action_profile_member_id=choice.id)
    if isinstance(choice, Group):
        return p4r.TableAction(action_profile_group_id=choice.id)
    info = schema.actions.named(choice.name)
    call = p4r.Action(action_id=info.preamble.id)
    for param, value in zip(info.params, choice.args, strict=True):
        call.params.add(param_id=param.id, value=bytestrings.encode(value))
    return p4r.TableAction(action=call)


def _decode_arguments(info: p4i.Action, call: p4r.Action) -> tuple[int, ...]:
    if sorted(given.param_id for given in call.params) != sorted(p.id for p in info.params):
        wanted = ", ".join(f"{param.name} (id {param.id})" for param in info.params) or "none"
        raise InvalidArgumentError(f"{info.preamble.name} takes exactly these parameters: {wanted}")
    values = {given.param_id: given.value for given in call.params}
    return tuple(bytestrings.decode(values[p.id], p.bitwidth, p.name) for p in info.params)
