"""The window against a modelled link, on which a segment takes a millisecond."""

import random
from collections import deque

import pytest

from olaf_core.experiment.queue import MAX_WINDOW
from olaf_core.wire import Kind
from tests.p4src import frames

SERVICE_US = 1000
LINK = {"bottleneck": "10984kbit"}


class Path:
    """Offers a segment every millisecond, and credits each that gets through."""

    def __init__(self, bench, delay_us, loss=0.0):
        self.bench, self.delay_us, self.loss = bench, delay_us, loss
        self.service_us = SERVICE_US
        self._rng = random.Random(1)
        self._credits = deque()
        self._free_at_us = self._seq = 0

    def run(self, milliseconds):
        """Returns the departures per millisecond."""
        bench, server, departed = self.bench, self.bench.server(), 0
        for tick in range(milliseconds):
            bench.now_us += SERVICE_US
            departed += self._send(bench.worker(), self._segment())
            if tick % 20 == 0:
                departed += self._send(server, frames.ack(kind=Kind.HEARTBEAT))
            while self._credits and self._credits[0][0] <= bench.now_us:
                credit = frames.ack(epoch=bench.epoch, seq=self._credits.popleft()[1])
                departed += self._send(server, credit)
        return departed / milliseconds

    def _segment(self):
        self._seq += 1
        return frames.segment(seq=self._seq)

    def _send(self, host, datagram):
        left = self.bench.inject(host.port, frames.framed(host, datagram))
        segments = [frames.message_in(d.frame) for d in left if d.port == self.bench.server().port]
        for segment in segments:
            self._free_at_us = max(self._free_at_us, self.bench.now_us) + self.service_us
            if self._rng.random() >= self.loss:
                self._credits.append((self._free_at_us + self.delay_us, segment.seq))
        return len(segments)


def fifo(live, topology=LINK, **queue):
    return live(queue={"mode": "fifo", "capacity": 500, **queue}, topology=topology)


def test_the_window_starts_at_the_bandwidth_delay_product_plus_two(live):
    assert fifo(live, LINK | {"delay": "5ms"}).peek().window == 12


def test_the_window_grows_until_a_longer_path_than_planned_is_full_and_no_further(live):
    bench = fifo(live)
    path = Path(bench, delay_us=7000)
    path.run(200)
    assert path.run(100) >= 0.99
    assert 8 + 1 <= bench.peek().window <= 8 + 3


def test_the_window_shrinks_when_the_link_slows_down(live):
    bench = fifo(live)
    path = Path(bench, delay_us=7000)
    path.run(200)
    path.service_us = 4 * SERVICE_US
    path.run(400)
    assert 2 + 1 <= bench.peek().window <= 2 + 3


def test_a_path_that_lengthens_for_good_leaves_the_window_at_its_starting_size(live):
    bench = fifo(live, LINK | {"delay": "1ms"})
    path = Path(bench, delay_us=2000)
    path.run(50)
    path.delay_us = 9000
    path.run(200)
    assert bench.peek().window == 4


def test_the_window_stops_at_what_bmv2s_egress_queue_holds(live):
    bench = fifo(live, LINK | {"delay": "22ms"})
    Path(bench, delay_us=60_000).run(500)
    assert bench.peek().window == MAX_WINDOW


def test_the_window_does_not_grow_while_nothing_waits(live):
    bench = fifo(live)
    for seq in range(1, 6):
        bench.worker().push()
        bench.now_us += 5000
        bench.server().ack(seq)
    assert bench.peek().window == 2


def test_a_fixed_window_stays(live):
    bench = fifo(live, window=3)
    assert Path(bench, delay_us=7000).run(160) == pytest.approx(3 / 8, abs=0.02)


def test_the_link_stays_busy_when_a_twentieth_of_the_credits_are_lost(live):
    bench = fifo(live, LINK | {"delay": "2ms"})
    assert Path(bench, delay_us=4000, loss=0.05).run(400) >= 0.95
