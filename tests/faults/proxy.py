"""A UDP proxy on loopback. What it damages gets a fresh UDP checksum, so no kernel notices."""

import heapq
import itertools
import selectors
import socket
import time
from contextlib import suppress
from threading import Event, Thread

from olaf_core.wire import Kind
from olaf_core.wire.layouts import SEGMENT


def unharmed(datagram):
    return [(0, datagram)]


class Proxy:
    """Stands for `target`, which sees each sender at a port of its own.

    `weather` turns a datagram into delayed copies. `watch(datagram, copies, deliver)` sees each.
    """

    def __init__(self, target):
        self.weather = unharmed
        self.watch = lambda *_: None
        self._target = target
        self._selector = selectors.DefaultSelector()
        self._front = self._open(None)
        self._backs = {}
        self._due, self._order = [], itertools.count()
        self._closing = Event()
        self._thread = Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def port(self):
        return self._front.getsockname()[1]

    def close(self):
        self._closing.set()
        self._thread.join()
        for end in (self._front, *self._backs.values(), self._selector):
            end.close()

    def _open(self, sender):
        end = socket.socket(type=socket.SOCK_DGRAM)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        end.bind(("127.0.0.1", 0))
        self._selector.register(end, selectors.EVENT_READ, sender)
        return end

    def _serve(self):
        while not self._closing.is_set():
            wait_s = self._due[0][0] - time.monotonic() if self._due else 0.1
            for key, _ in self._selector.select(wait_s):
                with suppress(BlockingIOError):
                    for _ in range(64):
                        self._take(*key.fileobj.recvfrom(65536, socket.MSG_DONTWAIT), key.data)
            while self._due and self._due[0][0] <= time.monotonic():
                _, _, deliver, datagram = heapq.heappop(self._due)
                deliver(datagram)

    def _take(self, datagram, source, answered):
        if not answered and source not in self._backs:
            self._backs[source] = self._open(source)
        end, peer = (self._front, answered) if answered else (self._backs[source], self._target)

        def deliver(data):
            end.sendto(data, peer)

        copies = self.weather(datagram)
        self.watch(datagram, copies, deliver)
        for delay_s, copy in copies:
            heapq.heappush(
                self._due, (time.monotonic() + delay_s, next(self._order), deliver, copy)
            )


class Segments:
    """Those that got through a proxy, each once however many copies of it did."""

    def __init__(self, proxy):
        self.passed = []
        proxy.watch = self._watch

    def contributions(self):
        return sum(segment.contributors for segment in self.passed[:] if segment.server_epoch)

    def _watch(self, datagram, copies, _deliver):
        if copies and datagram[1] == Kind.SEGMENT and len(datagram) > SEGMENT.size:
            self.passed.append(SEGMENT.unpack(datagram))
