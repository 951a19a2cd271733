import contextlib
import random

from finsy.proto import p4r

from olaf_switch import Switch
from olaf_switch.p4runtime import BatchError, Device
from tests.switch.p4runtime.messages import ID, P4INFO, PROGRAM

NUMBERS = [0, 1, 1, 1, 2, 2, 3, 16, 2**31 - 1]
STRINGS = [b"", b"\0", b"\1", b"\1", b"\xff\xff", b"\1" * 9]
WILDCARD_KINDS = ("table", "action", "meter", "direct", "counter", "value", "register")
ID_PREFIXES = {
    "action_id": 0x01,
    "table_id": 0x02,
    "value_set_id": 0x03,
    "action_profile_id": 0x11,
    "counter_id": 0x12,
    "meter_id": 0x14,
    "register_id": 0x16,
}


def random_scalar(field, rng):
    if field.name in ID_PREFIXES:
        return rng.choice([id_ for id_ in ID.values() if id_ >> 24 == ID_PREFIXES[field.name]])
    if field.type in (field.TYPE_INT32, field.TYPE_INT64):
        return rng.choice([-1, *NUMBERS])
    others = {field.TYPE_BYTES: STRINGS, field.TYPE_STRING: ["x"], field.TYPE_BOOL: [True]}
    return rng.choice(others.get(field.type, NUMBERS))


def fill(message, rng, depth=0):
    """Set a random few of the fields, to values near those that the program knows."""
    message.SetInParent()
    fields = list(message.DESCRIPTOR.fields) if depth < 6 else []
    for field in rng.sample(fields, len(fields)):
        if not field.name.endswith("_id") and rng.random() > 2 / (len(fields) + 0.5):
            continue
        value = getattr(message, field.name)
        if field.message_type:
            fill(value.add() if hasattr(value, "add") else value, rng, depth + 1)
        elif not hasattr(value, "append"):
            setattr(message, field.name, random_scalar(field, rng))
    return message


def test_a_random_update_is_applied_or_refused_and_a_refusal_changes_nothing():
    rng, device, applied = random.Random(1), Device(Switch()), 0
    device.install(P4INFO, PROGRAM.read_bytes())
    kinds = [field.name for field in p4r.Entity.DESCRIPTOR.fields]
    wildcards = [p4r.Entity(**{kind: {}}) for kind in kinds if kind.startswith(WILDCARD_KINDS)]
    state = device.read(wildcards)
    for _ in range(1500):
        update = p4r.Update(type=rng.choice([1, 2, 2, 3]), entity=fill(p4r.Entity(), rng))
        with contextlib.suppress(BatchError):
            device.read([update.entity])
        try:
            device.write([update])
        except BatchError:
            assert device.read(wildcards) == state, update
        else:
            state, applied = device.read(wildcards), applied + 1
    assert applied > 20
