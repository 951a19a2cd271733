"""One direction of a bottleneck: random loss, a tail-drop buffer, a rate and a delay."""

from olaf_switch.native.libc import memcpy
from olaf_switch.native.memory import Bytes, Inline, Struct, Words
from olaf_switch.runtime.hashes import random_32_bits
from olaf_switch.runtime.lookup import CounterCell
from olaf_switch.runtime.pool import Pool, Queue, acquire, pop, push, release

NEVER = (1 << 63) - 1


class Transit(Struct):
    """A frame on the link. Its bytes follow it."""

    next: "Transit | None"
    sent_at_ns: int
    """When its last bit goes onto the wire."""
    length: int


class Lane(Struct):
    random_state: int
    is_plain: int
    """With no rate, delay or loss, frames skip the queue."""
    rate_bps: int
    """Zero is unlimited."""
    delay_ns: int
    loss_in_2_to_32: int
    buffer_packets: int

    pool: Inline[Pool]
    frames: Inline[Queue]
    first_buffered: Transit | None
    """Those before it in the queue are in flight."""
    buffered_count: int
    busy_until_ns: int

    carried: Inline[CounterCell]
    lost: Inline[CounterCell]
    overflowed: Inline[CounterCell]


def count(counter: CounterCell, length: int) -> None:
    counter.packets += 1
    counter.bytes += length


def offer(lane: Lane, frame: Bytes, length: int, now_ns: int) -> None:
    if random_32_bits(Words(lane)) < lane.loss_in_2_to_32:
        count(lane.lost, length)
        return
    _unbuffer_sent(lane, now_ns)
    node = acquire(lane.pool) if lane.buffered_count < lane.buffer_packets else None
    if node is None:
        count(lane.overflowed, length)
        return
    sending_ns = length * 8_000_000_000 // lane.rate_bps if lane.rate_bps else 0
    lane.busy_until_ns = max(lane.busy_until_ns, now_ns) + sending_ns
    transit = Transit(node)
    transit.sent_at_ns = lane.busy_until_ns
    transit.length = length
    memcpy(Bytes(transit + 1), frame, length)
    push(lane.frames, transit)
    lane.buffered_count += 1
    if lane.first_buffered is None:
        lane.first_buffered = transit


def next_due_ns(lane: Lane) -> int:
    head = lane.frames.head
    return NEVER if head is None else Transit(head).sent_at_ns + lane.delay_ns


def take_due(lane: Lane, now_ns: int) -> Transit | None:
    """The next frame to have reached the far end. Its bytes stay intact until the next `offer`."""
    node = pop(lane.frames) if next_due_ns(lane) <= now_ns else None
    if node is None:
        return None
    _unbuffer_sent(lane, now_ns)
    count(lane.carried, Transit(node).length)
    release(lane.pool, node)
    return Transit(node)


def _unbuffer_sent(lane: Lane, now_ns: int) -> None:
    while lane.first_buffered is not None and lane.first_buffered.sent_at_ns <= now_ns:
        lane.first_buffered = lane.first_buffered.next
        lane.buffered_count -= 1
