"""The state of one loaded program as native code sees it."""

from olaf_switch.native.memory import U32, Bytes, Code, Inline, Struct, Words
from olaf_switch.runtime.events import EventLog
from olaf_switch.runtime.packet import Packet
from olaf_switch.runtime.pool import Pool, Queue


class Stages(Struct):
    """The compiled program's entry points. The first four return a `Fault`."""

    parse: Code  # (packet, state, engine)
    ingress: Code  # (packet, state, engine)
    egress: Code  # (packet, state, engine)
    deparse: Code  # (packet, state, engine, target): also sets the packet's frame_length
    clear: Code  # (packet): no requests, no valid header, all metadata zero
    copy: Code  # (target, source): headers and metadata
    preserve: Code  # (target, source, field list): metadata is zero but for the list


class Copy(Struct):
    port: U32
    instance: U32


class Copies(Struct):
    """A multicast group or a clone session. Its copies follow it."""

    count: int


class Tally(Struct):
    received: int
    transmitted: int
    dropped: int
    outgrown: int
    endless: int
    aborted: int


class Engine(Struct):
    stages: Inline[Stages]
    state: Bytes
    """Tables, value sets, meters, counters and registers."""
    multicast_groups: Words
    clone_sessions: Words
    is_loop_port: Bytes
    log: EventLog | None
    now_us: int
    random_state: int

    packets: Inline[Pool]
    buffer_offset: int
    current: Packet | None
    """The packet that ingress saw last. Its frame holds the payload of all that wait for egress."""
    for_egress: Inline[Queue]
    recirculated: Inline[Queue]
    looped: Inline[Queue]
    passes_left: int
    """Negative once the engine has given up on the current frame."""

    fault: int
    """The last one since a direct call began."""
    tally: Inline[Tally]


class Mount(Struct):
    """Where a running packet loop finds the engine, which changes when a program is loaded."""

    mutex: Bytes
    engine: Engine | None
    epoch_ns: int
    """On the monotonic clock, when the switch's own time was zero."""
