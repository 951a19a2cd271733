"""The UDP socket of a worker or a server."""

import selectors
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress

from olaf_core.errors import InputError

Peer = tuple[str, int]
_BUFFER_BYTES = 4 * 2**20
_BATCH = 256


class UdpSocket:
    def __init__(self, address: Peer) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        for buffer in (socket.SO_RCVBUF, socket.SO_SNDBUF):
            self._socket.setsockopt(socket.SOL_SOCKET, buffer, _BUFFER_BYTES)
        try:
            self._socket.bind(address)
        except OSError as error:
            self._socket.close()
            raise InputError(
                f"cannot listen on UDP {address[0]}:{address[1]}: {error.strerror}; "
                "use an address of this machine, and a free port"
            ) from None
        self._doorbell = socket.socketpair()
        self._selector = selectors.PollSelector()
        for source in (self._socket, self._doorbell[0]):
            self._selector.register(source, selectors.EVENT_READ)

    def close(self) -> None:
        for end in (self._socket, *self._doorbell):
            end.close()

    def wait(self, timeout_us: int) -> None:
        """Until a datagram arrives, another thread interrupts, or the time is up."""
        for ready, _ in self._selector.select(timeout_us / 1e6):
            if ready.fileobj is self._doorbell[0]:
                self._doorbell[0].recv(4096)

    def interrupt(self) -> None:
        with suppress(BlockingIOError):
            self._doorbell[1].send(b"!", socket.MSG_DONTWAIT)

    def waiting(self) -> Iterator[tuple[bytes, Peer]]:
        """What has arrived, but only a batch of it, so that a flood cannot starve the timers."""
        try:
            for _ in range(_BATCH):
                yield self._socket.recvfrom(65536)
        except BlockingIOError:
            return

    def send(self, datagrams: Iterable[bytes], peer: Peer) -> None:
        """A full buffer or a link that is down loses datagrams, as the network may."""
        try:
            for datagram in datagrams:
                self._socket.sendto(datagram, peer)
        except OSError:
            return
