"""The embedded switch as one of a plan's roles."""

import math
from threading import Event

from olaf_core.experiment import topology
from olaf_core.plan import Plan
from olaf_core.program import CPU_PORT, LOOP_PORT
from olaf_core.sites import ACCESS_PORT, UPLINK_PORT
from olaf_switch import Datapath, Direction, Link, Switch, UdpPort
from olaf_switch.p4runtime import P4RuntimeServer


def blank_switch() -> Switch:
    """With the ports that OLAF's program counts on. The controller loads the program."""
    return Switch(loop_ports=(LOOP_PORT,), cpu_port=CPU_PORT)


def bottleneck(plan: Plan, name: str) -> Link:
    uplink, seed = plan.uplink(name), plan.experiment.seed * 256 + plan.switch_id(name)
    return Link(outbound=_direction(uplink), inbound=_direction(uplink.downward), seed=seed)


def run_switch(plan: Plan, name: str, stop: Event) -> None:
    link, site, switch = bottleneck(plan, name), plan.sites.switches[name], blank_switch()
    ports = [
        UdpPort(UPLINK_PORT, site.uplink.socket, link),
        UdpPort(ACCESS_PORT, site.access.socket),
    ]
    with Datapath(switch, ports), P4RuntimeServer(switch, site.grpc):
        stop.wait()


def _direction(settings: topology.Direction) -> Direction:
    rate_bps = None if math.isinf(settings.bottleneck) else settings.bottleneck
    return Direction(rate_bps, round(1000 * settings.delay), settings.loss)
