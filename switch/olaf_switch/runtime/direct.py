"""The entry points for direct calls, in which the caller is the clock."""

from enum import IntEnum

from olaf_switch.native.memory import Bytes, Struct, Words
from olaf_switch.runtime.engine import Engine
from olaf_switch.runtime.flow import admit, advance
from olaf_switch.runtime.outbox import Outbox, empty
from olaf_switch.runtime.packet import MAX_FRAME_BYTES, PORT_COUNT, Fault


class Inbox(Struct):
    data: Bytes
    data_bytes: int
    offsets: Words
    lengths: Words
    ports: Words
    times_us: Words
    count: int
    taken: int


class Status(IntEnum):
    """What an entry point returns, if not how many frames left."""

    OUTBOX_FULL = -1
    """`run_inbox` carries on once there is more room."""
    FAULT = -2
    BAD_FRAME = -3


def run_frame(
    engine: Engine, outbox: Outbox, port: int, frame: Bytes, length: int, now_us: int
) -> int:
    _begin(engine, outbox)
    engine.now_us = now_us
    admit(engine, port, frame, length)
    return _result(engine, outbox) if advance(engine, outbox) else Status.OUTBOX_FULL


def run_frames(engine: Engine, outbox: Outbox, inbox: Inbox) -> int:
    """Runs none of them if one is bad, and then `taken` says which."""
    for index in range(inbox.count):
        inbox.taken = index
        if not _is_sound(inbox, index):
            return Status.BAD_FRAME
    inbox.taken = 0
    _begin(engine, outbox)
    return run_inbox(engine, outbox, inbox)


def run_inbox(engine: Engine, outbox: Outbox, inbox: Inbox) -> int:
    while advance(engine, outbox):
        index = inbox.taken
        if index == inbox.count:
            return _result(engine, outbox)
        inbox.taken += 1
        engine.now_us = inbox.times_us[index]
        admit(engine, inbox.ports[index], inbox.data + inbox.offsets[index], inbox.lengths[index])
    return Status.OUTBOX_FULL


def _is_sound(inbox: Inbox, index: int) -> bool:
    offset = inbox.offsets[index]
    length = inbox.lengths[index]
    port = inbox.ports[index]
    if offset < 0 or length < 0 or port < 0:
        return False
    return length <= MAX_FRAME_BYTES and offset <= inbox.data_bytes - length and port < PORT_COUNT


def _begin(engine: Engine, outbox: Outbox) -> None:
    engine.fault = Fault.NONE
    empty(outbox)


def _result(engine: Engine, outbox: Outbox) -> int:
    return Status.FAULT if engine.fault else outbox.count
