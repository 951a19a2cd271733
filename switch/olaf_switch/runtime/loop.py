"""The packet loop of a running switch."""

from olaf_switch.native.libc import clock_gettime, ppoll, pthread_mutex_lock, pthread_mutex_unlock
from olaf_switch.native.memory import Bytes, Inline, Struct, Words
from olaf_switch.runtime.engine import Mount
from olaf_switch.runtime.flow import admit, advance
from olaf_switch.runtime.link import NEVER, count, next_due_ns, offer, take_due
from olaf_switch.runtime.linux import CLOCK_MONOTONIC, PollEntry, Timespec
from olaf_switch.runtime.outbox import Outbox, empty
from olaf_switch.runtime.sockets import (
    BATCH_FRAMES,
    Channel,
    Frame,
    flush,
    open_message,
    receive,
    send_later,
)

_NS_PER_S = 1_000_000_000


class Loop(Struct):
    mount: Mount
    channels: Channel
    channel_count: int
    channel_of_port: Words
    polled: PollEntry
    """One for each channel, and last the descriptor that says to stop."""
    outbox: Inline[Outbox]
    now_ns: int
    time: Inline[Timespec]
    frame: Inline[Frame]


def run_loop(loop: Loop) -> None:
    while _wait(loop):
        for index in range(loop.channel_count):
            channel = loop.channels + index
            if (loop.polled + index).ready:
                _take_from_socket(loop, channel)
            if next_due_ns(channel.inbound) != NEVER:
                _take_from_link(loop, channel)
        for index in range(loop.channel_count):
            if next_due_ns((loop.channels + index).outbound) != NEVER:
                _send_from_link(loop, loop.channels + index)


def _wait(loop: Loop) -> bool:
    """Sleep until a socket has something or a link has a frame due. False means stop."""
    due_ns = NEVER
    for index in range(loop.channel_count):
        channel = loop.channels + index
        due_ns = min(due_ns, min(next_due_ns(channel.inbound), next_due_ns(channel.outbound)))
    _read_clock(loop)
    sleep_ns = max(0, due_ns - loop.now_ns)
    loop.time.seconds = sleep_ns // _NS_PER_S
    loop.time.nanoseconds = sleep_ns % _NS_PER_S
    ppoll(loop.polled, loop.channel_count + 1, None if due_ns == NEVER else loop.time, None)
    return not (loop.polled + loop.channel_count).ready


def _read_clock(loop: Loop) -> None:
    clock_gettime(CLOCK_MONOTONIC, loop.time)
    loop.now_ns = loop.time.seconds * _NS_PER_S + loop.time.nanoseconds


def _take_from_socket(loop: Loop, channel: Channel) -> None:
    message_count = receive(channel)
    frame = loop.frame
    _begin_batch(loop)
    for index in range(message_count):
        if not open_message(channel, index, frame):
            continue
        if channel.inbound.is_plain:
            count(channel.inbound.carried, frame.length)
            _process(loop, channel.number, frame.data, frame.length)
        else:
            offer(channel.inbound, frame.data, frame.length, loop.now_ns)
    _end_batch(loop)


def _take_from_link(loop: Loop, channel: Channel) -> None:
    _begin_batch(loop)
    for _ in range(BATCH_FRAMES):
        transit = take_due(channel.inbound, loop.now_ns)
        if transit is None:
            break
        _process(loop, channel.number, Bytes(transit + 1), transit.length)
    _end_batch(loop)


def _send_from_link(loop: Loop, channel: Channel) -> None:
    _read_clock(loop)
    transit = take_due(channel.outbound, loop.now_ns)
    while transit is not None:
        send_later(channel, Bytes(transit + 1), transit.length)
        transit = take_due(channel.outbound, loop.now_ns)
    flush(channel)


def _begin_batch(loop: Loop) -> None:
    pthread_mutex_lock(loop.mount.mutex)
    _read_clock(loop)


def _end_batch(loop: Loop) -> None:
    """Sending is the slow part, so the control plane gets its turn meanwhile."""
    pthread_mutex_unlock(loop.mount.mutex)
    _dispatch(loop)


def _process(loop: Loop, port: int, frame: Bytes, length: int) -> None:
    engine = loop.mount.engine
    if engine is not None:
        engine.now_us = (loop.now_ns - loop.mount.epoch_ns) // 1000
        admit(engine, port, frame, length)
        while not advance(engine, loop.outbox):
            _dispatch(loop)


def _dispatch(loop: Loop) -> None:
    """Empty the outbox into the ports. A frame for a port that is not connected vanishes."""
    outbox = loop.outbox
    for index in range(outbox.count):
        address = loop.channel_of_port[outbox.ports[index]]
        if not address:
            continue
        channel = Channel(address)
        frame = outbox.data + outbox.offsets[index]
        if channel.outbound.is_plain:
            count(channel.outbound.carried, outbox.lengths[index])
            send_later(channel, frame, outbox.lengths[index])
        else:
            offer(channel.outbound, frame, outbox.lengths[index], loop.now_ns)
    for index in range(loop.channel_count):
        flush(loop.channels + index)
    empty(outbox)
