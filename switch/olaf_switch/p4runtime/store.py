"""What the code for each kind of entity starts from."""

from dataclasses import dataclass
from typing import TypeAlias

from finsy.proto import p4r

from olaf_switch.p4runtime.schema import Schema
from olaf_switch.switch import Switch

Change: TypeAlias = "p4r.Update.Type.ValueType"
INSERT, MODIFY, DELETE = p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE


@dataclass
class Store:
    """The entities of one kind. The switch holds them; a store adds only what it has no use for."""

    switch: Switch
    schema: Schema
