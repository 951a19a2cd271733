"""`link.py PLAN`: makes the interfaces that BMv2 opens, and then holds their namespace.

    Docker's ─ access ─ to-workers ─ BMv2 ─ to-server ─ uplink ─ Docker's

Docker numbers a container's interfaces in no set order, so each of BMv2's is one end of a veth
pair, bridged to Docker's. tc shapes only what is sent, and the pair gives it both directions.
"""

import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from olaf.launch.bmv2 import interface_commands, loop_commands
from olaf.network.shaping import qdisc
from olaf_core.experiment.topology import ROOT
from olaf_core.plan import Plan
from olaf_core.sites import Address

MTU = 1500  # That of Docker's networks.


def interface_towards(address: Address) -> str:
    routes = subprocess.check_output(["ip", "-json", "route", "get", address.ip])
    return str(json.loads(routes)[0]["dev"])


def bridged_pair(name: str, bridge: str, outside: str) -> Iterator[list[str]]:
    peer = f"{bridge}-end"
    yield ["ip", "link", "add", name, "type", "veth", "peer", "name", peer]
    yield from interface_commands(name, MTU)
    yield from interface_commands(peer, MTU)
    yield ["ip", "link", "add", bridge, "type", "bridge"]
    for port in (peer, outside):
        yield ["ip", "link", "set", "dev", port, "master", bridge]


def commands(plan: Plan) -> Iterator[list[str]]:
    link, site = plan.uplink(ROOT), plan.sites.switches[ROOT]
    yield from loop_commands(MTU)
    yield from bridged_pair("to-workers", "access", interface_towards(site.access))
    yield from bridged_pair("to-server", "uplink", interface_towards(site.uplink))
    for name, way in (("to-server", link), ("uplink-end", link.downward)):
        if words := qdisc(way, MTU, "netem"):
            yield ["tc", "qdisc", "add", "dev", name, "root", *words]
    for bridge in ("access", "uplink"):  # Last of all: the health check looks at `uplink`.
        yield ["ip", "link", "set", "dev", bridge, "up"]


def main(plan: Plan) -> None:
    if plan.experiment.topology.mtu > MTU:
        sys.exit(f"Docker's networks carry {MTU} bytes; lower topology.mtu")
    for command in commands(plan):
        if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode:
            hint = "; is the kernel's netem missing? Leave out delay and loss"
            sys.exit(f"failed: {' '.join(command)}{hint if 'netem' in command else ''}")
    signal.pause()


if __name__ == "__main__":
    main(Plan.load(Path(sys.argv[1])))
