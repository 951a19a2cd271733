"""The fixed part of each message as a struct and a numpy dtype, derived from the Scapy layers.

Scapy takes a millisecond a packet and a tenth of a second to import, so the roles pack and unpack
with these instead, and read the layers' fields from the file that `derive` writes.
"""

import json
import struct
from collections import namedtuple
from pathlib import Path
from typing import Any

import numpy as np

from olaf_core.wire.codes import FORMAT, Kind

FIELDS_PATH = Path(__file__).with_name("fields.json")
_FIELDS: dict[str, dict[str, str]] = json.loads(FIELDS_PATH.read_bytes())

# A message's fields as attributes, named as in its layers.
Message = Any


class Layout:
    def __init__(self, *layers: str) -> None:
        codes = {name: code for layer in layers for name, code in _FIELDS[layer].items()}
        self._struct = struct.Struct("!" + "".join(codes.values()))
        self._message: Any = namedtuple("Message", codes)  # type: ignore[misc]
        self._blank = self.unpack(bytes(self._struct.size))._asdict()
        if "format" in codes:
            self._blank["format"] = FORMAT
        self.size = self._struct.size
        self.dtype = np.dtype(
            [(name, f"S{c[:-1]}" if c[-1] == "s" else f">{c}") for name, c in codes.items()]
        )

    def pack(self, **fields: float | bytes) -> bytes:
        """Fields that are left out are zero."""
        return self._struct.pack(*(self._blank | fields).values())

    def unpack(self, data: bytes, offset: int = 0) -> Message:
        return tuple.__new__(self._message, self._struct.unpack_from(data, offset))


OLAF = Layout("Olaf")
SEGMENT = Layout("Olaf", "Segment")
JOIN = Layout("Olaf", "Origin", "Join")
WELCOME = Layout("Olaf", "Origin", "Welcome")
PROBE = Layout("Olaf", "Origin", "Probe")
REPORT = Layout("Olaf", "Report")
REPAIR = Layout("Olaf", "Repair")
ACK = Layout("Olaf", "Ack")
PATCH = Layout("Olaf", "Patch")
BLOCK = Layout("Block")
ROUND = Layout("Olaf", "Round")
WANTED = Layout("Wanted")

_BY_KIND = {
    Kind.SEGMENT: SEGMENT,
    Kind.JOIN: JOIN,
    Kind.PROBE: PROBE,
    Kind.REPORT: REPORT,
    Kind.REPAIR: REPAIR,
    Kind.READY: OLAF,
    Kind.ACK: ACK,
    Kind.HEARTBEAT: ACK,
    Kind.WELCOME: WELCOME,
    Kind.ECHO: PROBE,
    Kind.PATCH: PATCH,
    Kind.ROUND: ROUND,
}

# What Ethernet, IPv4 and UDP add to a message.
IP_UDP_BYTES = 28
FRAMING_BYTES = 14 + IP_UDP_BYTES


def parse(datagram: bytes) -> tuple[Message, bytes] | None:
    """A message's fixed fields and the bytes after them, or None if it is none of ours."""
    if len(datagram) < OLAF.size or datagram[0] != FORMAT:
        return None
    layout = _BY_KIND.get(datagram[1])  # type: ignore[call-overload]
    if layout is None or len(datagram) < layout.size:
        return None
    return layout.unpack(datagram), datagram[layout.size :]
