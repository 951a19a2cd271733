"""Brings a switch's replay window back to a worker, after a damaged header has sent it ahead.

The switch goes over only to a later epoch, so the way back leads all round the circle, by empty
segments that no server takes. If the window was where it should be, it refuses the first two, and
so is never where an old segment would seem new.
"""

from olaf_core.wire import Kind
from olaf_core.wire.lanes import WORD_BYTES
from olaf_core.wire.layouts import SEGMENT
from olaf_core.wire.serial import HALF_TURN, as_epoch, wrap


def knocks(header: dict[str, int], epoch: int) -> tuple[list[bytes], int]:
    """The datagrams, and the epoch in which to send after them."""
    following = as_epoch(as_epoch(epoch + 1) + 1)
    stops = (following + HALF_TURN, following - HALF_TURN // 2, epoch + 1)
    return [
        SEGMENT.pack(kind=Kind.SEGMENT, words=1, contributors=1, epoch=wrap(stop), **header)
        + bytes(WORD_BYTES)
        for stop in stops
    ], following
