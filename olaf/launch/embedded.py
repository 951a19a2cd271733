"""The embedded switch as one of a plan's roles."""

import logging
import math
from pathlib import Path
from threading import Event

from olaf.tools.tracing import TRACE_PERIOD_S, tracing
from olaf_core.channels import server_credentials
from olaf_core.experiment import topology
from olaf_core.plan import Plan
from olaf_core.program import CPU_PORT, LOOP_PORT
from olaf_core.sites import ACCESS_PORT, UPLINK_PORT
from olaf_switch import Datapath, Direction, Link, Switch, UdpPort
from olaf_switch.p4runtime import P4RuntimeServer

log = logging.getLogger(__name__)
# They go by names that p4c made up, and would be most of a run's trace.
_COMPILERS_STEPS = ("condition", "action")


def blank_switch(*, trace: bool = False) -> Switch:
    """With the ports that OLAF's program counts on. The controller loads the program."""
    return Switch(loop_ports=(LOOP_PORT,), cpu_port=CPU_PORT, trace=trace)


def bottleneck(plan: Plan, name: str) -> Link:
    uplink, seed = plan.uplink(name), plan.experiment.seed * 256 + plan.switch_id(name)
    ways = [_direction(uplink), _direction(uplink.downward)]
    if plan.sites.switches[name].has_real_link:
        ways = [Direction(way.rate_bps) for way in ways]
    return Link(outbound=ways[0], inbound=ways[1], seed=seed)


def run_switch(plan: Plan, name: str, stop: Event, trace: Path | None = None) -> None:
    link, site = bottleneck(plan, name), plan.sites.switches[name]
    switch = blank_switch(trace=trace is not None)
    ports = [
        UdpPort(UPLINK_PORT, plan.sites.uplink_of(name).socket, link),
        UdpPort(ACCESS_PORT, site.access.socket),
    ]
    with (
        tracing(switch, False, trace, without=_COMPILERS_STEPS) as flush_trace,
        Datapath(switch, ports),
        P4RuntimeServer(switch, site.grpc, credentials=server_credentials(site.grpc)),
    ):
        log.info("serving at UDP %s:%d, and P4Runtime at %s", *site.access.socket, site.grpc)
        while not stop.wait(TRACE_PERIOD_S):
            flush_trace()


def _direction(settings: topology.Direction) -> Direction:
    rate_bps = None if math.isinf(settings.bottleneck) else settings.bottleneck
    return Direction(rate_bps, round(1000 * settings.delay), settings.loss)
