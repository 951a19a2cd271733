"""The entry points for direct calls, in which the caller is the clock."""

from olaf_switch.native.memory import Bytes, Struct, Words
from olaf_switch.runtime.engine import Engine
from olaf_switch.runtime.flow import admit, advance
from olaf_switch.runtime.outbox import Outbox, empty


class Inbox(Struct):
    data: Bytes
    offsets: Words
    lengths: Words
    ports: Words
    times_us: Words
    count: int
    taken: int


def run_frame(
    engine: Engine, outbox: Outbox, port: int, frame: Bytes, length: int, now_us: int
) -> int:
    """How many frames left; or -1 if the outbox filled up, and `run_inbox` must carry on."""
    empty(outbox)
    engine.now_us = now_us
    admit(engine, port, frame, length)
    return outbox.count if advance(engine, outbox) else -1


def run_inbox(engine: Engine, inbox: Inbox, outbox: Outbox) -> bool:
    """Run every frame (true), or stop for a bigger outbox; a second call carries on."""
    while advance(engine, outbox):
        index = inbox.taken
        if index == inbox.count:
            return True
        inbox.taken += 1
        engine.now_us = inbox.times_us[index]
        admit(engine, inbox.ports[index], inbox.data + inbox.offsets[index], inbox.lengths[index])
    return False
