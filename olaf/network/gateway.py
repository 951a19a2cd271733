"""Makes the plan's gRPC addresses, which are all on loopback, work from wherever they are needed.

The machine needs no address or route in the network: its connections are passed straight to the
node. Those of a worker's host set out from that host, and so cross the bottleneck.
"""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from threading import Thread
from typing import NamedTuple

from olaf.network.layout import SERVER_HOST
from olaf.network.namespaces import socket_inside
from olaf.network.state import Network
from olaf_core.udp import Peer


class _Door(NamedTuple):
    listener: socket.socket
    pid: int
    """In whose namespace the onward connection is made."""
    target: Peer


def open_gateway(network: Network) -> None:
    """It stays open until this process ends."""
    doors = list(_doors(network))
    Thread(target=asyncio.run, args=(_serve(doors),), name="gateway", daemon=True).start()


def _doors(network: Network) -> Iterator[_Door]:
    layout, pids = network.layout, network.pids
    for name, grpc in zip(layout.switches, network.switch_grpc, strict=True):
        yield _Door(_listen(socket.socket(), grpc), pids[name], _peer(grpc))
    for grpc in network.job_grpc:
        server = layout.hosts[SERVER_HOST].ip, _peer(grpc)[1]
        yield _Door(_listen(socket.socket(), grpc), pids[SERVER_HOST], server)
        for pid in (pids[host] for host in layout.hosts):  # Generators are on the servers' host.
            yield _Door(_listen(socket_inside(pid, socket.SOCK_STREAM), grpc), pid, server)


def _peer(grpc: str) -> Peer:
    ip, _, port = grpc.rpartition(":")
    return ip, int(port)


def _listen(listener: socket.socket, grpc: str) -> socket.socket:
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(_peer(grpc))
    listener.listen()
    return listener


async def _serve(doors: list[_Door]) -> None:
    servers = [await asyncio.start_server(partial(_pass_on, d), sock=d.listener) for d in doors]
    await asyncio.gather(*(server.serve_forever() for server in servers))


async def _pass_on(door: _Door, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError), closing(writer), socket_inside(door.pid, socket.SOCK_STREAM) as onward:
        onward.setblocking(False)
        onward.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.get_running_loop().sock_connect(onward, door.target)
        far_reader, far_writer = await asyncio.open_connection(sock=onward.dup())
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError), closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
