"""Picks free ports, and keeps other runs off them until the roles have bound them."""

import random
import socket
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain

from olaf_core.errors import RunError

# Below the range from which kernels hand out ports to sockets that ask for none.
_PORTS = range(12000, 32000)
EVERY_ADDRESS = "0.0.0.0"


def free_ports(stack: ExitStack, ip: str = "127.0.0.1") -> Iterator[int]:
    """Each number is free at `ip` for UDP and TCP, and stays reserved until `stack` closes.

    The reservation is a bound TCP socket that never listens. Another run fails to bind it, while
    our own gRPC server, which asks for SO_REUSEADDR, can.
    """
    first = random.SystemRandom().randrange(len(_PORTS))
    for port in chain(_PORTS[first:], _PORTS[:first]):
        reservation = stack.enter_context(socket.socket())
        try:
            reservation.bind((ip, port))
            with socket.socket(type=socket.SOCK_DGRAM) as probe:
                probe.bind((ip, port))
        except OSError:
            reservation.close()
            continue
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        yield port
    raise RunError(f"no port from {_PORTS.start} to {_PORTS.stop} is free")
