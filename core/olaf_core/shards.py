"""How a model is cut into shards that each fit one packet."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from olaf_core.model import ModelShape
from olaf_core.wire.lanes import MAX_WORDS, WORD_BYTES, WORD_LANES
from olaf_core.wire.layouts import FRAMING_BYTES, IP_UDP_BYTES, SEGMENT

_HISTORY_BYTES = 256 * 2**20
_VERSION_US_PER_ELEMENT = 0.1


@dataclass(frozen=True)
class Sharding:
    shape: ModelShape
    values: int
    """Weights in every shard but the last."""
    max_datagram_bytes: int

    @classmethod
    def fitting(cls, shape: ModelShape, mtu: int) -> Self:
        room = mtu - IP_UDP_BYTES
        return cls(shape, min((room - SEGMENT.size) // WORD_BYTES, MAX_WORDS) * WORD_LANES, room)

    @cached_property
    def shards(self) -> int:
        """Segments in an update."""
        return math.ceil(self.shape.parameters / self.values)

    @cached_property
    def view_shards(self) -> int:
        """Blocks in a patch. The statistics follow the weights, and may need more."""
        return math.ceil(self.shape.elements / self.values)

    @cached_property
    def frame_bytes(self) -> int:
        """The size on the link of a full segment."""
        return FRAMING_BYTES + SEGMENT.size + self.values // WORD_LANES * WORD_BYTES

    @cached_property
    def history(self) -> int:
        """How many versions the server keeps, and so can repair."""
        return min(max(_HISTORY_BYTES // (2 * self.shape.elements), 4), 256)

    def version_gap_us(self, publish_every_ms: float) -> int:
        """The least time between versions.

        However little has changed, a version costs every role a pass over the whole model. So
        that those passes take a fixed share of the time, a large model's versions come less often.
        """
        return round(max(1000 * publish_every_ms, _VERSION_US_PER_ELEMENT * self.shape.elements))

    def span(self, shard: int) -> slice:
        return slice(shard * self.values, (shard + 1) * self.values)

    def length(self, shard: int) -> int:
        return min(self.values, self.shape.parameters - shard * self.values)

    def lanes(self, shard: int) -> int:
        """A shard's weights, rounded up to whole words."""
        return math.ceil(self.length(shard) / WORD_LANES) * WORD_LANES
