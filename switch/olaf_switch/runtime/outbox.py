"""Where frames wait after they leave the pipeline."""

from olaf_switch.native.memory import Bytes, Struct, Words
from olaf_switch.runtime.packet import BUFFER_BYTES

_ALIGNMENT = 64


class Outbox(Struct):
    data: Bytes
    data_capacity: int
    data_used: int
    capacity: int
    count: int
    offsets: Words
    lengths: Words
    ports: Words
    times_us: Words


def has_room(outbox: Outbox) -> bool:
    is_full = outbox.count == outbox.capacity
    return not is_full and outbox.data_used + BUFFER_BYTES <= outbox.data_capacity


def commit(outbox: Outbox, port: int, length: int, now_us: int) -> None:
    """Take in the frame that has been written at `data_used`."""
    index = outbox.count
    outbox.offsets[index] = outbox.data_used
    outbox.lengths[index] = length
    outbox.ports[index] = port
    outbox.times_us[index] = now_us
    outbox.count += 1
    outbox.data_used += (length + _ALIGNMENT - 1) & -_ALIGNMENT


def empty(outbox: Outbox) -> None:
    outbox.count = 0
    outbox.data_used = 0
