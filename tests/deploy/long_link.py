"""`long_link.py A B MS`: a link with delay between two new TUN devices, for want of netem."""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque
from contextlib import suppress

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000


def open_tun(name):
    tun = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
    return tun


def relay(one, other, delay_s):
    far_end, flying = {one: other, other: one}, deque()
    while True:
        timeout_s = max(flying[0][0] - time.monotonic(), 0) if flying else None
        for end in select.select(list(far_end), [], [], timeout_s)[0]:
            flying.append((time.monotonic() + delay_s, far_end[end], os.read(end, 65536)))
        while flying and flying[0][0] <= time.monotonic():
            with suppress(OSError):  # The far end is not up yet.
                os.write(*flying.popleft()[1:])


if __name__ == "__main__":
    relay(open_tun(sys.argv[1]), open_tun(sys.argv[2]), float(sys.argv[3]) / 1000)
