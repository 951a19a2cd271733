import socket
import time
from contextlib import ExitStack, closing

import pytest

from olaf_core.clock import now_us
from olaf_core.udp import UdpSocket


@pytest.fixture
def open_socket():
    def opened():
        udp = stack.enter_context(closing(UdpSocket(("127.0.0.1", 0))))
        return udp, udp._socket.getsockname()

    with ExitStack() as stack:
        yield opened


def taken(udp, peer, count):
    arrivals, deadline_s = [], time.monotonic() + 30
    while len(arrivals) < count and time.monotonic() < deadline_s:
        udp.wait(100_000)
        arrivals += udp.arrivals_from(peer)
    return arrivals


@pytest.mark.parametrize(
    "sizes",
    [[1331] * 70, [9, 9, 5, 9, 9, 12, 0, 0, 3], [8972] * 9, [1 + n % 7 for n in range(300)]],
)
def test_datagrams_sent_together_arrive_one_by_one_and_in_order(open_socket, sizes):
    (a, a_peer), (b, b_peer) = open_socket(), open_socket()
    datagrams = [bytes([index % 256]) * size for index, size in enumerate(sizes)]
    a.send(datagrams, b_peer)
    assert [datagram for datagram, _ in taken(b, a_peer, len(sizes))] == datagrams


def test_a_batch_names_its_senders_and_strangers_can_be_left_out(open_socket):
    (a, a_peer), (b, b_peer), (stranger, stranger_peer) = (open_socket() for _ in range(3))
    stranger.send([b"no"], b_peer)
    b.wait(30_000_000)
    assert (list(b.read()), b.sender_of(0)) == ([b"no"], stranger_peer)
    stranger.send([b"no"], b_peer)
    a.send([b"yes"], b_peer)
    assert [datagram for datagram, _ in taken(b, a_peer, 1)] == [b"yes"]


def test_a_datagram_that_waited_has_the_time_of_its_arrival(open_socket):
    (a, a_peer), (b, b_peer) = open_socket(), open_socket()
    lateness_us = []
    for _ in range(5):  # The kernel begins to stamp a moment after it is first asked to.
        sent_us = now_us()
        a.send([b"x"], b_peer)
        time.sleep(0.04)
        [(_, arrived_us)] = taken(b, a_peer, 1)
        lateness_us.append(arrived_us - sent_us)
    assert -10 <= min(lateness_us) < 30_000


def test_a_socket_that_cannot_split_buffers_stops_joining_datagrams(open_socket):
    (a, a_peer), (b, b_peer) = open_socket(), open_socket()
    a._socket.setsockopt(socket.SOL_SOCKET, 11, 1)  # SO_NO_CHECK, with which the kernel refuses.
    a.send([b"ab", b"cd"], b_peer)
    a.send([b"ef", b"gh"], b_peer)
    assert [datagram for datagram, _ in taken(b, a_peer, 2)][-2:] == [b"ef", b"gh"]
