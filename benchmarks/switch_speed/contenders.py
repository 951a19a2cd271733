"""The processes that can sit at the far end of the veth pair."""

import multiprocessing
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.synchronize import Event

import grpc
import numba
import numpy as np
from numpy.typing import NDArray

from olaf.launch.embedded import blank_switch
from olaf_core.program import LOOP_PORT, LOOP_RETURN_PORT
from olaf_core.sites import UPLINK_PORT
from olaf_switch import Datapath, InterfacePort
from olaf_switch.channels import open_socket
from olaf_switch.p4runtime import P4RuntimeServer
from switch_speed.batches import MSG_WAITFORONE, RECEIVED_LENGTH, messages_for, recvmmsg, sendmmsg

BMV2 = "simple_switch_grpc"
GRPC = "127.0.0.1:9559"  # In a namespace of our own.
CABLES = (("host", "port"), ("loop-out", "loop-back"))
_PORT = InterfacePort(UPLINK_PORT, "port")
_QUICK_RETRIES = [("grpc.enable_http_proxy", 0), ("grpc.initial_reconnect_backoff_ms", 100)]
_BATCH, _BUFFER_BYTES = 64, 2048
_ARP_BYTES, _ACK_BYTES = 42, 74


@contextmanager
def bmv2() -> Iterator[int]:
    """Each of these yields its process id."""
    ports = {UPLINK_PORT: _PORT.name, LOOP_PORT: "loop-out", LOOP_RETURN_PORT: "loop-back"}
    command = [BMV2, "--no-p4", "--device-id", "1"]
    command += [word for port, name in ports.items() for word in ("-i", f"{port}@{name}")]
    command += ["--", "--grpc-server-addr", GRPC]
    # It keeps complaining that /sys, which shows the namespace that we left, lacks its ports.
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            with grpc.insecure_channel(GRPC, _QUICK_RETRIES) as channel:
                grpc.channel_ready_future(channel).result(timeout=60)
            yield process.pid
        finally:
            process.kill()


@contextmanager
def spawned(serve: Callable[..., None], *arguments: int) -> Iterator[int]:
    context = multiprocessing.get_context("spawn")
    ready = context.Event()
    process = context.Process(target=serve, args=(ready, *arguments), daemon=True)
    process.start()
    try:
        if not ready.wait(60) or process.pid is None:
            raise SystemExit(f"{serve.__name__} did not start")
        yield process.pid
    finally:
        process.kill()
        process.join()


def serve_embedded(ready: Event) -> None:
    switch = blank_switch()
    with Datapath(switch, [_PORT]), P4RuntimeServer(switch, GRPC):
        ready.set()
        signal.pause()


def serve_relay(ready: Event, keep_every: int) -> None:
    """Reads every frame, and sends back as many segments as a switch would, unread."""
    opened: socket.socket = open_socket(_PORT)
    buffers = np.zeros((_BATCH, _BUFFER_BYTES), np.uint8)
    inward = np.array([(row.ctypes.data, _BUFFER_BYTES) for row in buffers], np.int64)
    outward = inward.copy()
    arrays = (inward, messages_for(inward), outward, messages_for(outward))
    relay = numba.njit("void(i8, i8, i8[:, ::1], i8[:, ::1], i8[:, ::1], i8[:, ::1])")(_relay)
    ready.set()
    relay(opened.fileno(), keep_every, *arrays)


def _relay(
    descriptor: int,
    keep_every: int,
    inward: NDArray[np.int64],
    received: NDArray[np.int64],
    outward: NDArray[np.int64],
    unsent: NDArray[np.int64],
) -> None:
    segments = 0
    while True:
        count = 0
        for index in range(recvmmsg(descriptor, received.ctypes.data, _BATCH, MSG_WAITFORONE, 0)):
            length = received[index, RECEIVED_LENGTH]
            segments += length > _ACK_BYTES
            if length == _ARP_BYTES or (length > _ACK_BYTES and segments % keep_every == 0):
                outward[count, 0], outward[count, 1] = inward[index, 0], length
                count += 1
        if count:
            sendmmsg(descriptor, unsent.ctypes.data, count, 0)
