"""Turns versions into paced patch datagrams, with repairs ahead of new versions.

Patches take only part of the link's rate. Its buffer so stays empty, and a credit never waits
behind more than one of them.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator

from olaf_core.shards import Sharding
from olaf_core.timing import BURST_US
from olaf_core.wire.blocks import encode_all
from olaf_core.wire.layouts import FRAMING_BYTES
from olaf_core.wire.patches import pack_patch
from olaf_core.wire.serial import wrap
from olaf_ps.history import Version
from olaf_ps.scales import Scales
from olaf_pulse import block

LINK_SHARE = 0.9
_SHARDS_AT_ONCE = 64
_PRUNE_EVERY_US = 1_000_000
_REPEAT_US = 15_000  # Workers behind one link lose the same packet, and all ask at once.


class Downlink:
    def __init__(
        self,
        sharding: Sharding,
        scales: Scales,
        rate_bps: float,
        counts: Counter[str],
        **header: int,
    ) -> None:
        self._sharding = sharding
        self._scales = scales
        self._us_per_byte = 8e6 / (rate_bps * LINK_SHARE)
        self._counts = counts
        self._header = header
        self._patch: Iterator[bytes] = iter(())
        self._next = b""  # Of the patch, unless all has been sent.
        self._repairs: deque[bytes] = deque()
        self._repaired_us: dict[tuple[int, int], float] = {}
        self._prune_at_us = 0
        self.free_at_us = 0.0

    @property
    def is_sending_version(self) -> bool:
        return bool(self._next)

    @property
    def is_idle(self) -> bool:
        return not (self._next or self._repairs)

    def publish(self, base: Version, version: Version) -> None:
        self._patch = self._datagrams(version, base.hash, enumerate(self._blocks(base, version)))
        self._next = next(self._patch)

    def repair(self, version: Version, shards: Iterable[int], now_us: int) -> None:
        if now_us >= self._prune_at_us:  # A large model's repairs are asked for in many datagrams.
            self._repaired_us = {key: us for key, us in self._repaired_us.items() if us > now_us}
            self._prune_at_us = now_us + _PRUNE_EVERY_US
        due = sorted(
            shard
            for shard in set(shards)
            if shard < self._sharding.view_shards
            and self._repaired_us.get((version.number, shard), 0) <= now_us
        )
        blocks = ((s, block.encode_whole(version.view[self._sharding.span(s)])) for s in due)
        self._repairs.extend(self._datagrams(version, 0, blocks))
        self._counts["repaired_shards"] += len(due)
        sent_by_us = now_us + len(self._repairs) * self._sharding.frame_bytes * self._us_per_byte
        self._repaired_us |= {(version.number, shard): sent_by_us + _REPEAT_US for shard in due}

    def charge(self, datagram: bytes, now_us: int) -> None:
        """Books the link's time for a datagram. Credits are sent at once, but booked too."""
        size = FRAMING_BYTES + len(datagram)
        self.free_at_us = max(self.free_at_us, now_us - BURST_US) + size * self._us_per_byte
        self._counts["bytes_down"] += size

    def due(self, now_us: int) -> Iterator[bytes]:
        while self.free_at_us <= now_us and (self._next or self._repairs):
            if self._repairs:
                datagram = self._repairs.popleft()
            else:
                datagram, self._next = self._next, next(self._patch, b"")
            self.charge(datagram, now_us)
            self._counts["patch_bytes"] += len(datagram)
            yield datagram

    def _blocks(self, base: Version, version: Version) -> Iterator[bytes]:
        """Encoded as the link takes them, so that a large model does not hold up credits."""
        width = self._sharding.values
        for start in range(0, len(version.view), _SHARDS_AT_ONCE * width):
            span = slice(start, start + _SHARDS_AT_ONCE * width)
            yield from encode_all(base.view[span], version.view[span], width)

    def _datagrams(
        self, version: Version, base_hash: int, blocks: Iterable[tuple[int, bytes]]
    ) -> Iterator[bytes]:
        scales = self._scales.current.data
        return pack_patch(
            ((s, scales[s] if s < len(scales) else 0, data) for s, data in blocks),
            self._sharding.max_datagram_bytes,
            version=wrap(version.number),
            base_hash=base_hash,
            result_hash=version.hash,
            **self._header,
        )
