"""Reads the counters that a controller behind a NAT has left with a server."""

from collections import Counter, defaultdict

from olaf_core.server_api import ServerClient


class RelayedCounters:
    """Reads like a `CounterReader`. While no controller reports, the last figures stand."""

    def __init__(self, server: ServerClient, switch: str) -> None:
        self._server = server
        self._switch = switch
        self._last: dict[int, dict[str, int]] = {}

    def by_job(self) -> dict[int, Counter[str]]:
        self._last = self._server.switch_counters().get(self._switch, self._last)
        if not self._last:
            raise ConnectionError(f"no controller has reported the counters of {self._switch}")
        return defaultdict(Counter, {job: Counter(counts) for job, counts in self._last.items()})
