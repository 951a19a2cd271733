"""Follows probes from a worker's place to a job's server, small ones and then full ones."""

import errno
import socket
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass

from olaf.doctor.findings import Finding, fail, ok
from olaf.doctor.probe import Pace, round_trip_ms
from olaf.doctor.trail import locate
from olaf.network.shaping import BUFFER_FRAMES
from olaf_controller.counters import CounterReader
from olaf_core.plan import JobPlan, Plan
from olaf_core.program import Program
from olaf_core.server_api import ServerClient, ServerUnreachableError
from olaf_core.wire.layouts import FRAMING_BYTES, IP_UDP_BYTES, PROBE

_LEAST_GAP_S = 0.02
_PATIENCE_S = 2.0
_MOST_BACKLOG_S = 20.0
_QUIET_S = 0.5
_BROKEN_LINK = "check that the link is up, and that no firewall drops UDP"


@dataclass(frozen=True)
class Place:
    """Where a worker is, or could be."""

    name: str
    switch: str
    open_socket: Callable[[], socket.socket]


class Route:
    """From a place to a job's server."""

    def __init__(self, plan: Plan, job: JobPlan, place: Place, has_stand_in: bool) -> None:
        self._plan, self._job, self._place, self._has_stand_in = plan, job, place, has_stand_in
        parents = {switch.name: switch.parent for switch in plan.experiment.topology.switches}
        self._switches = [place.switch]
        while self._switches[-1] in parents:
            self._switches.append(parents[self._switches[-1]])

    def check(self) -> Finding:
        full_bytes = self._job.sharding.frame_bytes - FRAMING_BYTES
        small = self._follow(PROBE.size, "a probe", _BROKEN_LINK)
        if small.status == "fail":
            return small
        needed = full_bytes + IP_UDP_BYTES
        fix = f"small probes pass, so raise the MTU there to {needed}, or lower `topology.mtu`"
        return self._follow(full_bytes, f"a full-size probe ({needed} bytes)", fix)

    def _follow(self, size_bytes: int, probe: str, link_fix: str) -> Finding:
        source, subject = self._place.name, f"{probe} from {self._place.name}"
        with ExitStack() as stack:
            counters = _Counters(self._plan, self._switches, self._job.number, stack)
            udp = stack.enter_context(self._place.open_socket())
            try:
                udp.connect(self._plan.sites.switches[self._place.switch].access.socket)
                time_ms = round_trip_ms(udp, self._job.number, size_bytes, self._pace(size_bytes))
            except OSError as error:
                fix = link_fix if error.errno == errno.EMSGSIZE else _BROKEN_LINK
                return fail("probe", source, f"{subject} cannot leave: {error.strerror}", fix)
            if time_ms is None:
                stop = locate(source, counters.rises(), self._has_stand_in or self._has_server())
                detail = f"{subject} stops {stop.words}"
                return fail("probe", stop.where, detail, stop.fix or link_fix)
        way = " > ".join([source, *self._switches, self._job.settings.label])
        return ok("probe", f"{way}: {probe} is answered in {time_ms:.1f} ms", source)

    def _pace(self, size_bytes: int) -> Pace:
        links = [self._plan.uplink(name) for name in self._switches]
        ways = [way for link in links for way in (link, link.downward)]
        sending_s = sum(8 * (FRAMING_BYTES + size_bytes) / way.bottleneck for way in ways)
        round_trip_s = sending_s + sum(way.delay for way in ways) / 1000
        # A probe skips the switch's queue, but not the segments that are already on a link.
        backlog_bits = 8 * BUFFER_FRAMES * self._job.sharding.frame_bytes
        backlog_s = min(sum(backlog_bits / link.bottleneck for link in links), _MOST_BACKLOG_S)
        return Pace(max(sending_s, _LEAST_GAP_S), _PATIENCE_S + 2 * round_trip_s + backlog_s)

    def _has_server(self) -> bool:
        with closing(ServerClient(self._job.site.grpc)) as server:
            try:
                server.roster()
            except ServerUnreachableError:
                return False
        return True


class _Counters:
    """The counters of one job and of other traffic, from when this is made."""

    def __init__(self, plan: Plan, switches: list[str], job: int, stack: ExitStack) -> None:
        program, sites = Program.at(plan.program), plan.sites.switches
        self._job = job
        self._readers = {
            name: stack.enter_context(closing(CounterReader(sites[name].grpc, program)))
            for name in switches
        }
        self._first = self._read()

    def rises(self) -> dict[str, Counter[str]]:
        """Less what other traffic adds in as long a time, which is measured with no probes."""
        (first_s, first), (middle_s, middle) = self._first, self._read()
        time.sleep(_QUIET_S)
        last_s, last = self._read()
        scale = (middle_s - first_s) / (last_s - middle_s)
        rises = {}
        for name in self._readers:
            others = {key: round(scale * n) for key, n in (last[name] - middle[name]).items()}
            rises[name] = middle[name] - first[name] - Counter(others)
        return rises

    def _read(self) -> tuple[float, dict[str, Counter[str]]]:
        by_job = {name: reader.by_job() for name, reader in self._readers.items()}
        return time.monotonic(), {name: jobs[0] + jobs[self._job] for name, jobs in by_job.items()}
