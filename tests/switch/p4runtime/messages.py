"""P4Runtime messages for programs/entities.p4, built with no checks so that they can be wrong."""

import enum
from pathlib import Path

from finsy.proto import p4r

from olaf_switch.p4runtime import read_p4info

PROGRAM = Path(__file__).parent / "programs" / "entities.json"
P4INFO_PATH = PROGRAM.with_suffix(".txtpb")
P4INFO = read_p4info(P4INFO_PATH)
CONFIG = p4r.ForwardingPipelineConfig(p4info=P4INFO, p4_device_config=PROGRAM.read_bytes())
ID = {
    info.preamble.alias: info.preamble.id
    for field, infos in P4INFO.ListFields()
    if field.name not in ("pkg_info", "type_info")
    for info in infos
}

# A packet's first byte picks the part of the program that runs.
Part = enum.IntEnum(
    "Part",
    "by_exact by_prefix by_mask by_range keyless fixed indirect"
    " count swap multicast clone punt meter policed",
)

_FIELD_OF = {field.message_type.name: field.name for field in p4r.Entity.DESCRIPTOR.fields}


def frame(part, key=0, result=0):
    return bytes([part, *key.to_bytes(2), result])


def raw(value):
    """Bytes stay as they are, and a number takes its canonical form."""
    return value if isinstance(value, bytes) else value.to_bytes(8).lstrip(b"\0") or b"\0"


def exact(value, field_id=1):
    return p4r.FieldMatch(field_id=field_id, exact={"value": raw(value)})


def lpm(value, prefix_len):
    return p4r.FieldMatch(field_id=1, lpm={"value": raw(value), "prefix_len": prefix_len})


def ternary(value, mask):
    return p4r.FieldMatch(field_id=1, ternary={"value": raw(value), "mask": raw(mask)})


def between(low, high):
    return p4r.FieldMatch(field_id=1, range={"low": raw(low), "high": raw(high)})


def from_port(port):
    return p4r.FieldMatch(field_id=2, optional={"value": raw(port)})


def call(action, *arguments):
    params = [{"param_id": i, "value": raw(value)} for i, value in enumerate(arguments, start=1)]
    return p4r.Action(action_id=ID[action], params=params)


def entry(table, *match, does=None, **fields):
    if does is not None:
        fields["action"] = p4r.TableAction(action=does)
    return p4r.TableEntry(table_id=ID[table], match=match, **fields)


def default(table, does=None, **fields):
    return entry(table, does=does, is_default_action=True, **fields)


def entity(message):
    return p4r.Entity(**{_FIELD_OF[message.DESCRIPTOR.name]: message})


def insert(message):
    return p4r.Update(type="INSERT", entity=entity(message))


def modify(message):
    return p4r.Update(type="MODIFY", entity=entity(message))


def delete(message):
    return p4r.Update(type="DELETE", entity=entity(message))
