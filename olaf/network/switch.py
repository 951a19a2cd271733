"""The embedded switch as a process, on the interfaces of its node."""

import sys
from dataclasses import replace
from pathlib import Path
from threading import Event

from olaf.launch.embedded import blank_switch, bottleneck
from olaf.launch.tether import stop_event
from olaf.network.state import NetworkFolder
from olaf_core.channels import server_credentials
from olaf_core.plan import Plan
from olaf_core.sites import UPLINK_PORT
from olaf_switch import Datapath, InterfacePort, Link
from olaf_switch.p4runtime import P4RuntimeServer


def run_switch(folder: NetworkFolder, name: str, stop: Event) -> None:
    network, plan, switch = folder.load(), Plan.load(folder.plan), blank_switch()
    links = {UPLINK_PORT: _impairments(plan, name)} if network.impairer == "switch" else {}
    ports = [
        InterfacePort(end.port, end.interface, links.get(end.port))
        for end in network.layout.ends(name)
    ]
    address = plan.sites.switches[name].grpc
    credentials = server_credentials(address)
    with Datapath(switch, ports), P4RuntimeServer(switch, address, credentials=credentials):
        stop.wait()


def _impairments(plan: Plan, name: str) -> Link:
    """The rate is left to tc."""
    link = bottleneck(plan, name)
    outbound, inbound = (replace(way, rate_bps=None) for way in (link.outbound, link.inbound))
    return Link(outbound, inbound, link.seed)


if __name__ == "__main__":
    run_switch(NetworkFolder(Path(sys.argv[1])), sys.argv[2], stop_event())
