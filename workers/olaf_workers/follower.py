"""The way down: stages patches, asks again for what was lost, and swaps in whole versions only."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from olaf_core.shards import Sharding
from olaf_core.wire.blocks import decode_all
from olaf_core.wire.layouts import Message
from olaf_core.wire.patches import unpack_patch
from olaf_core.wire.serial import unwrap
from olaf_pulse import block, flat

_REPAIR_US = 100  # For each shard. Asking again before many can have come only adds to the flood.
_MODELS_REPAIRED = 2  # However slow the link, since a catch-up may cost a whole one too.


@dataclass
class _Staged:
    result_hash: int | None = None
    blocks: dict[int, bytes] = field(default_factory=dict)
    sent_below: int = 0
    """Shards below this have been sent, so those that are missing were lost."""
    searched_below: int = 0
    missing: dict[int, int] = field(default_factory=dict)
    """When each lost shard may be asked for next."""
    ask_at_us: float = math.inf

    def ask(self, sent: int, now_us: int, retry_us: int) -> list[int]:
        """The lost shards that are due. A large version is polled often, so it is searched once."""
        for shard in range(self.searched_below, sent):
            if shard not in self.blocks:
                self.missing[shard] = self.ask_at_us = 0
        self.searched_below = max(self.searched_below, sent)
        if now_us < self.ask_at_us:
            return []
        self.missing = {s: us for s, us in self.missing.items() if s not in self.blocks}
        shards = [shard for shard, us in self.missing.items() if us <= now_us]
        self.missing |= dict.fromkeys(shards, now_us + retry_us + _REPAIR_US * len(self.missing))
        self.ask_at_us = min(self.missing.values(), default=math.inf)
        return shards


class Follower:
    def __init__(self, sharding: Sharding, scale: int, stuck_us: int, down_bps: float) -> None:
        self._sharding = sharding
        self._stuck_us = stuck_us
        in_time = stuck_us * down_bps / (8e6 * sharding.frame_bytes)
        self._most_repaired = max(in_time, _MODELS_REPAIRED * sharding.view_shards)
        self._staged: dict[int, _Staged] = {}
        self._announced = 0
        self._progress_us = 0
        self.version: int | None = None
        self.view = np.zeros(sharding.shape.elements, np.uint16)
        self.hash = flat.NO_BASE
        self.scales = np.full(sharding.shards, scale)
        self._scales = self.scales.data  # Quicker, for one element.
        self.patch_bytes = 0
        self.catch_up_bytes = 0
        self.asked_us = -math.inf
        """When it last asked for a repair."""

    def announce(self, wire_version: int, now_us: int) -> None:
        """The server has sent every packet of this version."""
        if self.version is not None:
            self._announced = max(self._announced, unwrap(wire_version, self.version))
            if self._announced <= self.version:
                self._progress_us = now_us

    def stage(self, patch: Message, body: bytes, now_us: int) -> None:
        blocks = unpack_patch(patch, body)
        if self.version is None or not blocks or blocks[-1][0] >= self._sharding.view_shards:
            return
        number = unwrap(patch.version, self.version)
        self._announced = max(self._announced, number - 1)
        if not self.version < number <= self.version + self._sharding.history:
            return
        if (staged := self._staged.get(number)) is None:
            staged = self._staged[number] = _Staged()
        staged.result_hash = patch.result_hash
        staged.sent_below = max(staged.sent_below, patch.first_shard)
        for shard, scale, data in blocks:
            if shard not in staged.blocks:
                staged.blocks[shard] = data
                self.patch_bytes += len(data)
                if shard < len(self._scales):
                    self._scales[shard] = scale
                self._progress_us = now_us if number == self.version + 1 else self._progress_us
        if len(staged.blocks) == self._sharding.view_shards:
            self._swap_in_whole_versions()

    def lost(self, now_us: int, retry_us: int) -> Iterator[tuple[int, list[int]]]:
        """The shards to ask for now, by version."""
        if self.version is None or self._is_past_repair(self.version):
            return
        if self._announced <= self.version and self.version + 1 not in self._staged:
            return
        for number in range(self.version + 1, self._announced + 2):
            staged = self._staged.setdefault(number, _Staged())
            sent = self._sharding.view_shards if number <= self._announced else staged.sent_below
            if shards := staged.ask(sent, now_us, retry_us):
                self.asked_us = now_us
                yield number, shards

    def needs_catch_up(self, now_us: int) -> bool:
        if self.version is None:
            return True
        is_stuck = self._announced > self.version and now_us - self._progress_us > self._stuck_us
        return is_stuck or self._is_past_repair(self.version)

    def is_far_behind(self, version: int) -> bool:
        return self._announced - version > self._sharding.history // 2

    def catch_up(self, number: int, patch: bytes, now_us: int) -> None:
        """Takes a patch that came over gRPC, unless UDP has brought other weights meanwhile."""
        self.catch_up_bytes += len(patch)
        self._announced = number  # The server's own word, which outweighs a damaged ACK's.
        try:
            self.view = flat.apply(patch, self.view)
        except block.PatchError:
            return
        self.version, self.hash, self._progress_us = number, flat.hash_bits(self.view), now_us
        self._staged = {later: self._staged[later] for later in self._staged if later > number}
        self._swap_in_whole_versions()

    def _is_past_repair(self, version: int) -> bool:
        """Repairs are dense however small the patches were, and no version is published until
        they have gone. So many would hold up every worker, where a catch-up is one patch."""
        if self.is_far_behind(version):
            return True
        numbers = range(version + 1, self._announced + 1)
        sent = len(numbers) * self._sharding.view_shards
        if sent <= self._most_repaired:
            return False
        held = sum(len(staged.blocks) for n in numbers if (staged := self._staged.get(n)))
        return sent - held > self._most_repaired

    def _swap_in_whole_versions(self) -> None:
        while self.version is not None and (staged := self._staged.get(self.version + 1)):
            if len(staged.blocks) < self._sharding.view_shards:
                return
            del self._staged[self.version + 1]
            view = self._decoded(staged)
            if view is None or flat.hash_bits(view) != staged.result_hash:
                return  # Unstaged, the whole version counts as lost, and comes again.
            self.version, self.view, self.hash = self.version + 1, view, staged.result_hash

    def _decoded(self, staged: _Staged) -> block.Bits | None:
        blocks = [staged.blocks[shard] for shard in range(self._sharding.view_shards)]
        return decode_all(blocks, self.view, self._sharding.values)
