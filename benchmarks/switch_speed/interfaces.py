"""Drives a contender through a veth pair, in a network namespace that ends with this process."""

import ctypes
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import numpy as np

from olaf_core.program import Program
from switch_speed.batches import messages_for, sendmmsg
from switch_speed.contenders import CABLES, GRPC
from switch_speed.load import Load, Workload, check_work, install
from switch_speed.timing import Cost, Rate, measure

_CLONE_NEWNET = 0x40000000
_ETH_P_ARP = 0x0806


def enter_namespace() -> bool:
    """False without the right to make one."""
    if ctypes.CDLL(None).unshare(_CLONE_NEWNET):
        return False
    if (no_ipv6 := Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")).exists():
        no_ipv6.write_text("1")
    commands = ["ip link set lo up"]
    for near, far in CABLES:
        commands.append(f"ip link add {near} type veth peer name {far}")
        for end in (near, far):
            commands += [f"ethtool -K {end} tso off gso off gro off", f"ip link set {end} up"]
    for command in commands:
        subprocess.run(command.split(), check=True, stdout=subprocess.DEVNULL)
    return True


def through_interfaces(
    contender: AbstractContextManager[int],
    program: Program | None,
    workload: Workload,
    seconds: float,
) -> Rate:
    """The contender has the last core, and the load the first. A relay needs no program."""
    first, *_, last = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:
        with _pinned(last):
            pid = stack.enter_context(contender)
        stack.enter_context(_pinned(first))
        if program:
            install(GRPC, program, workload)
        host = stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0))
        source = _Source(host, Load(workload, workload.burst_acks), pid)
        while source.sent < 2 * workload.slots:  # Fills the queue.
            source.run_for(0.05)
        rate = measure(source.run_for, seconds)
        if program:
            check_work(GRPC, program, workload, source.sent)
    return rate


class _Source:
    """Keeps two bursts under way. The answer to a burst's ARP request says that it is done."""

    def __init__(self, host: socket.socket, load: Load, pid: int) -> None:
        self._host, self._load, self._pid = host, load, pid
        frames = load.frames
        self._vectors = np.column_stack([frames.data.ctypes.data + frames.offsets, frames.lengths])
        self._messages = messages_for(self._vectors)
        self.sent = 0
        host.bind((CABLES[0][0], _ETH_P_ARP))
        host.settimeout(20)
        host.send(load.greeting)

    def run_for(self, seconds: float) -> Cost:
        before, cpu_start, start = self.sent, _cpu_ns(self._pid), time.perf_counter_ns()
        self._send_burst()
        while time.perf_counter_ns() - start < 1e9 * seconds:
            self._send_burst()
            self._host.recv(100)
        self._host.recv(100)
        wall_ns = time.perf_counter_ns() - start
        return Cost(self.sent - before, _cpu_ns(self._pid) - cpu_start, wall_ns)

    def _send_burst(self) -> None:
        self._load.advance()
        done = 0
        while done < len(self._messages):
            rest = self._messages[done:]
            done += max(sendmmsg(self._host.fileno(), rest.ctypes.data, len(rest), 0), 0)
        self.sent += self._load.segments


def _cpu_ns(pid: int) -> int:
    """Of all its threads, in the kernel too. This is the id that clock_getcpuclockid gives."""
    return time.clock_gettime_ns(~pid << 3 | 2)


@contextmanager
def _pinned(core: int) -> Iterator[None]:
    """Processes that start meanwhile stay on that core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
