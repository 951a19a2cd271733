"""The messages, as Scapy layers. `Olaf(datagram)` dissects any of them."""

from typing import Any, ClassVar, TypeVar

import numpy as np
from scapy.fields import (
    AnyField,
    ByteEnumField,
    ByteField,
    FieldLenField,
    FieldListField,
    FlagsField,
    IEEEDoubleField,
    IEEEFloatField,
    IntField,
    IPField,
    LongField,
    MACField,
    PacketListField,
    ShortField,
    SignedByteField,
    SignedIntField,
    SignedLongField,
    StrLenField,
    XIntField,
    XLongField,
    _StrField,
)
from scapy.packet import Packet, bind_layers

from olaf_core.wire.codes import FORMAT, Flag, Kind, Verdict
from olaf_core.wire.lanes import LANE, WORD_BYTES, WORD_LANES, check_of

_UNKNOWN: Any = float("nan")
Fields = list[AnyField]
Layer = TypeVar("Layer", bound=Packet)


class LanesField(_StrField[list[int]]):
    """The rest of the message, as a list of lanes."""

    def i2m(self, pkt: Packet | None, x: list[int] | None) -> bytes:
        return np.array(x or [], LANE).tobytes()

    def m2i(self, pkt: Packet | None, x: bytes) -> Any:
        return np.frombuffer(x, LANE, len(x) // LANE.itemsize).tolist()

    def any2i(self, pkt: Packet | None, x: Any) -> list[int]:
        return [int(lane) for lane in x]

    def i2repr(self, pkt: Packet | None, x: list[int]) -> str:
        return f"<{len(x)} lanes>"

    islist = 1


class Olaf(Packet):
    """Starts every message. `words` is filled in from a segment's lanes if left out."""

    fields_desc: ClassVar[Fields] = [
        ByteField("format", FORMAT),
        ByteEnumField("kind", Kind.SEGMENT, Kind),
        ByteField("job", 1),
        ByteField("cluster", 0),
        ShortField("worker", 0),
        ByteField("words", None),
        XIntField("server_epoch", 0),
        XIntField("epoch", 0),
        IntField("seq", 0),
    ]

    def self_build(self) -> bytes:
        if self.words is None and isinstance(self.payload, Segment):
            return Olaf.self_build(_with(self, words=len(self.payload.lanes) // WORD_LANES))
        if self.words is None and isinstance(self.payload, Ack):
            return Olaf.self_build(_with(self, words=len(self.payload.payload) // WORD_BYTES))
        return super().self_build()


class Segment(Packet):
    """An update of one shard. `check` is computed if left out."""

    fields_desc: ClassVar[Fields] = [
        ShortField("shard", 0),
        ShortField("contributors", 1),
        FlagsField("flags", 0, 8, [str(flag.name).lower() for flag in Flag]),
        SignedByteField("scale", 0),
        ShortField("bias", 0),
        IntField("version", 0),
        XIntField("check", None),
        LongField("generated_us", 0),
        SignedLongField("reward_sum", 0),
        LanesField("lanes", []),
    ]

    def self_build(self) -> bytes:
        if self.check is not None:
            return super().self_build()
        covered = {name: getattr(self, name) for name in ("shard", "scale", "bias", "contributors")}
        check = check_of(np.array(self.lanes, LANE), **covered)
        return Segment.self_build(_with(self, check=int(check)))


class Ack(Packet):
    """Follows ACK and HEARTBEAT. The switch writes the first four fields."""

    fields_desc: ClassVar[Fields] = [
        ByteField("congested", 0),
        ByteField("active", 0),
        ByteField("queue_use", 0),
        ShortField("capacity", 0),
        SignedIntField("mean_reward", 0),
        IntField("version", 0),
    ]


class Origin(Packet):
    """Where the first switch heard a JOIN or PROBE. The answer finds its way back by it."""

    fields_desc: ClassVar[Fields] = [
        ByteField("switch_id", 0),
        ShortField("port", 0),
        MACField("mac", "00:00:00:00:00:00"),
        IPField("ip", "0.0.0.0"),
        ShortField("udp_port", 0),
    ]

    def guess_payload_class(self, payload: bytes) -> type[Packet]:
        kind = self.underlayer.kind if self.underlayer else Kind.PROBE
        return {Kind.JOIN: Join, Kind.WELCOME: Welcome}.get(kind, Probe)


class Probe(Packet):
    """The asker's clock, and in the ECHO the server's."""

    fields_desc: ClassVar[Fields] = [LongField("asked_us", 0), LongField("answered_us", 0)]


class Join(Packet):
    """Asks for a place in a cluster. A worker that gives no size takes the server's."""

    fields_desc: ClassVar[Fields] = [
        LongField("asked_us", 0),
        IntField("parameters", 0),
        IntField("statistics", 0),
    ]


class Welcome(Packet):
    """Answers a JOIN. The worker's number is in the OLAF header."""

    fields_desc: ClassVar[Fields] = [
        LongField("asked_us", 0),
        LongField("answered_us", 0),
        ByteEnumField("verdict", Verdict.WELCOME, Verdict),
        IntField("parameters", 0),
        IntField("statistics", 0),
        ShortField("shard_values", 0),
        SignedByteField("scale", 0),
        IntField("report_every_ms", 0),
    ]


class Report(Packet):
    """A worker's totals so far, then means and mean squares from `first_statistic` on."""

    fields_desc: ClassVar[Fields] = [
        XIntField("worker_epoch", 0),
        LongField("env_steps", 0),
        IntField("episodes", 0),
        IEEEFloatField("reward", _UNKNOWN),
        IEEEFloatField("loss", _UNKNOWN),
        IntField("version", 0),
        XLongField("weights_hash", 0),
        IntField("updates_sent", 0),
        IntField("updates_held", 0),
        IEEEFloatField("least_probability", 1),
        LongField("patch_bytes", 0),
        LongField("catch_up_bytes", 0),
        IEEEDoubleField("samples", 0),
        IntField("first_statistic", 0),
        FieldListField("moments", [], IEEEDoubleField("", 0), max_count=1200),
    ]


class Repair(Packet):
    """Asks for shards of a version again."""

    fields_desc: ClassVar[Fields] = [
        IntField("version", 0),
        FieldListField("shards", [], ShortField("", 0), max_count=4500),
    ]


class Block(Packet):
    """One shard of a patch: the scale to send it at from now on, and its PULSE block."""

    fields_desc: ClassVar[Fields] = [
        SignedByteField("scale", 0),
        FieldLenField("length", None, length_of="data"),
        StrLenField("data", b"", length_from=lambda block: block.length),
    ]

    def extract_padding(self, s: bytes) -> tuple[bytes, bytes]:
        return b"", s


class Patch(Packet):
    """Consecutive shards of a version. A repair holds absolute values, and no base."""

    fields_desc: ClassVar[Fields] = [
        IntField("version", 0),
        XLongField("base_hash", 0),
        XLongField("result_hash", 0),
        ShortField("first_shard", 0),
        XIntField("checksum", 0),
        PacketListField("blocks", [], Block, max_count=2300),
    ]


class Wanted(Packet):
    """One shard of a round: the scale to send it at, and whether the server still lacks it."""

    fields_desc: ClassVar[Fields] = [SignedByteField("scale", 0), ByteField("missing", 0)]

    def extract_padding(self, s: bytes) -> tuple[bytes, bytes]:
        return b"", s


class Round(Packet):
    """In `sync`, calls for a cluster's updates to a version. Consecutive shards follow."""

    fields_desc: ClassVar[Fields] = [
        IntField("version", 0),
        ShortField("members", 1),
        ShortField("first_shard", 0),
        PacketListField("shards", [], Wanted, max_count=4500),
    ]


class Peek(Packet):
    """The switch's answer to a PEEK. The header of the segment asked for follows, if one waits."""

    fields_desc: ClassVar[Fields] = [
        IntField("read_ptr", 0),
        IntField("append_out_addr", 0),
        IntField("write_ptr", 0),
        IntField("append_available_addr", 0),
        IntField("window", 0),
        IntField("in_flight", 0),
    ]


def _with(layer: Layer, **fields: int) -> Layer:
    filled = layer.copy()
    filled.fields.update(fields)
    filled.raw_packet_cache = None
    return filled


# Where kinds share a layer, the last one listed is what `Olaf() / Layer()` builds.
BODIES: dict[Kind, type[Packet]] = {
    Kind.SEGMENT: Segment,
    Kind.WELCOME: Origin,
    Kind.ECHO: Origin,
    Kind.PROBE: Origin,
    Kind.JOIN: Origin,
    Kind.REPORT: Report,
    Kind.REPAIR: Repair,
    Kind.HEARTBEAT: Ack,
    Kind.ACK: Ack,
    Kind.PATCH: Patch,
    Kind.ROUND: Round,
    Kind.PEEK: Peek,
}
for _kind, _body in BODIES.items():
    bind_layers(Olaf, _body, kind=_kind)
bind_layers(Peek, Segment)
