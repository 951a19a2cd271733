"""A packet inside the switch, and simple_switch's constants."""

from enum import IntEnum

from olaf_switch.native.memory import Bytes, Inline, Struct

PORT_COUNT = 512
DROP_PORT = 511
GROWTH_BYTES = 512
MAX_FRAME_BYTES = 9728
BUFFER_BYTES = MAX_FRAME_BYTES + GROWTH_BYTES
MULTICAST_GROUP_COUNT = 1 << 16
CLONE_SESSION_COUNT = 1 << 15


class InstanceType(IntEnum):
    NORMAL = 0
    INGRESS_CLONE = 1
    EGRESS_CLONE = 2
    RECIRCULATED = 4
    REPLICATED = 5
    RESUBMITTED = 6


class Fault(IntEnum):
    """Why the switch gave up on a packet. On BMv2 each would abort or hang the process."""

    NONE = 0
    OUTGROWN = 1
    ENDLESS = 2
    ASSERTION = 3
    STACK_INDEX = 4
    DIVISION = 5


class StandardMetadata(Struct):
    """The program sees only as many low bits of each word as its field has."""

    ingress_port: int
    egress_spec: int
    egress_port: int
    instance_type: int
    packet_length: int
    enq_timestamp: int
    ingress_global_timestamp: int
    egress_global_timestamp: int
    mcast_grp: int
    egress_rid: int
    checksum_error: int
    parser_error: int
    priority: int


class Requests(Struct):
    """What the program asks for, to be done when its control ends. No copy inherits them."""

    clone_session: int
    """The session plus CLONE_SESSION_COUNT, so that zero is no request."""
    clone_fields: int
    resubmit_fields: int
    recirculate_fields: int
    truncated_length: int
    """One more than the length to keep, so that zero is no request."""


class Packet(Struct):
    """The program's metadata and headers follow it in memory, and then its own buffer."""

    next: "Packet | None"
    frame: Bytes
    frame_length: int
    port: int
    """The port that the frame came in on, or in egress the one that it will leave by."""
    arrival_port: int
    length_limit: int
    tracked_length: int
    """What egress sees as packet_length: it follows setValid and setInvalid."""
    payload: Bytes
    payload_length: int
    requests: Inline[Requests]
    standard: Inline[StandardMetadata]
