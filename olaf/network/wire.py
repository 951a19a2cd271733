"""A link's delay and loss as a process, for BMv2 on a kernel that has no netem."""

import random
import select
import socket
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from olaf_core.experiment.topology import Direction
from olaf_core.plan import Plan

LOWER, UPPER = "lower", "upper"
_SOL_PACKET, _PACKET_IGNORE_OUTGOING, _ETH_P_ALL, _SO_RCVBUFFORCE = 263, 23, 3, 33
_BUFFER_BYTES = 16 * 2**20


class Lane:
    """One way of the wire."""

    def __init__(self, way: Direction, seed: str) -> None:
        self._way = way
        self._random = random.Random(seed)
        self._in_flight: deque[tuple[float, bytes]] = deque()

    def enter(self, frame: bytes, now_s: float) -> None:
        if self._random.random() >= self._way.loss:
            self._in_flight.append((now_s + self._way.delay / 1000, frame))

    def leave(self, now_s: float) -> list[bytes]:
        frames = []
        while self._in_flight and self._in_flight[0][0] <= now_s:
            frames.append(self._in_flight.popleft()[1])
        return frames

    def wait_s(self, now_s: float) -> float:
        return max(self._in_flight[0][0] - now_s, 0) if self._in_flight else 60


def run_wire(plan: Plan, switch: str) -> None:
    link, seed = plan.uplink(switch), f"{plan.experiment.seed} {switch}"
    lower, upper = _open(LOWER), _open(UPPER)
    lanes = {lower: Lane(link, f"{seed} up"), upper: Lane(link.downward, f"{seed} down")}
    while True:
        wait_s = min(lane.wait_s(time.monotonic()) for lane in lanes.values())
        for entrance in select.select(list(lanes), [], [], wait_s)[0]:
            with suppress(OSError):  # The interface went down, and may come back.
                lanes[entrance].enter(entrance.recv(65536), time.monotonic())
        for entrance, exit_ in ((lower, upper), (upper, lower)):
            for frame in lanes[entrance].leave(time.monotonic()):
                with suppress(OSError):
                    exit_.send(frame)


def _open(interface: str) -> socket.socket:
    opened = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    opened.setblocking(False)
    opened.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
    opened.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
    opened.bind((interface, _ETH_P_ALL))
    return opened


if __name__ == "__main__":
    run_wire(Plan.load(Path(sys.argv[1])), sys.argv[2])
