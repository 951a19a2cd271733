"""Derives `fields.json` from the Scapy layers. After changing one, run this module with `-m`."""

import json

from scapy.fields import FlagsField, _StrField
from scapy.packet import Packet

from olaf_core.wire import layers
from olaf_core.wire.layouts import FIELDS_PATH


def fixed_fields(layer: type[Packet]) -> dict[str, str]:
    """The struct code of each field that comes before the layer's part of variable length."""
    return {
        field.name: "B" if isinstance(field, FlagsField) else field.fmt[1:]
        for field in layer.fields_desc
        if not (field.islist or isinstance(field, _StrField))
    }


def fields_json() -> str:
    ours = [layer for layer in Packet.__subclasses__() if layer.__module__ == layers.__name__]
    return json.dumps({layer.__name__: fixed_fields(layer) for layer in ours}, indent=2) + "\n"


if __name__ == "__main__":
    FIELDS_PATH.write_text(fields_json(), encoding="utf-8")
