"""Pings every host from every other."""

import itertools
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

from olaf.network.namespaces import inside
from olaf.network.state import Network

_PATIENCE_S = 5
_AT_ONCE = 32


def ping_all(network: Network) -> dict[str, dict[str, float | None]]:
    """The round trip in milliseconds, by source and target; None where nothing came back."""
    hosts = network.layout.hosts
    pairs = list(itertools.permutations(hosts, 2))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        times_ms = pool.map(lambda pair: _ping(network.pids[pair[0]], hosts[pair[1]].ip), pairs)
    table: dict[str, dict[str, float | None]] = {source: {} for source in hosts}
    for (source, target), time_ms in zip(pairs, times_ms, strict=True):
        table[source][target] = time_ms
    return table


def _ping(pid: int, ip: str) -> float | None:
    """Asks until two answers have come, since the first may have waited for ARP."""
    command = ["env", "LC_ALL=C", "ping", "-n", "-c2", "-i0.1", f"-w{_PATIENCE_S}", ip]
    said = subprocess.run(inside(pid, command), capture_output=True, text=True, check=False).stdout
    return min(map(float, re.findall(r"time=([\d.]+) ms", said)), default=None)
