"""The server's ACKs and heartbeats, which are the switch's credits."""

import math
from collections import OrderedDict
from collections.abc import Iterator

from olaf_core.timing import ACK_SHARE, BURST_US, Timing
from olaf_core.wire import Kind
from olaf_core.wire.lanes import WORD_BYTES
from olaf_core.wire.layouts import ACK
from olaf_core.wire.serial import HALF_TURN, wrap
from olaf_ps.hop import Hop
from olaf_ps.stuck import Stuck


class Acks:
    def __init__(self, timing: Timing, hop: Hop, stuck: Stuck, header: dict[str, int]) -> None:
        self._timing = timing
        self._hop = hop
        self._stuck = stuck
        self._header = header
        self._ack_due_us = 0.0
        self._heartbeat_due_us = 0.0
        self.owed: OrderedDict[int, None] = OrderedDict()
        """The clusters to answer, in turn."""
        self.mean_rewards: dict[int, int] = {}
        self.has_heartbeat = True

    @property
    def wake_at_us(self) -> float:
        return min(self._heartbeat_due_us, self._ack_due_us if self.owed else math.inf)

    def due(self, version: int, now_us: int) -> Iterator[bytes]:
        while self.owed and self._ack_due_us <= now_us:
            self._ack_due_us = max(self._ack_due_us, now_us - BURST_US)
            self._ack_due_us += self._timing.ack_us / ACK_SHARE
            yield self._packed(Kind.ACK, self.owed.popitem(last=False)[0], version)
        if now_us >= self._heartbeat_due_us:
            self._heartbeat_due_us = now_us + self._timing.heartbeat_us
            if self.has_heartbeat:
                yield from self._heartbeats(version)

    def _heartbeats(self, version: int) -> Iterator[bytes]:
        if self._stuck.pop_reset():
            opposite = wrap(self._header["server_epoch"] + HALF_TURN)
            yield self._packed(Kind.HEARTBEAT, 0, version, server_epoch=opposite, epoch=0)
        yield self._packed(Kind.HEARTBEAT, 0, version, worker=self._stuck.pop_worker())

    def _packed(self, kind: Kind, cluster: int, version: int, **fields: int) -> bytes:
        credit, words = self._hop.credit, self._timing.padding_words
        return ACK.pack(
            kind=kind,
            cluster=cluster,
            words=words,
            seq=credit or 0,
            mean_reward=self.mean_rewards.get(cluster, 0),
            version=wrap(version),
            **self._header | {"epoch": 0 if credit is None else self._hop.epoch} | fields,
        ) + bytes(words * WORD_BYTES)
