"""Builds a layout in Mininet.

Every node has a namespace of its own, switches included, so nothing is made in the machine's.
When a node's last process ends, the kernel removes its links.
"""

from contextlib import ExitStack
from typing import Any

from mininet.net import Mininet
from mininet.node import Node

from olaf.launch.bmv2 import interface_commands, loop_commands
from olaf.network import wire
from olaf.network.layout import PREFIX_LENGTH, Cable, End, Layout
from olaf.network.namespaces import run_inside
from olaf.network.shaping import is_impaired, qdisc
from olaf.network.state import Network

# Or every interface would send router solicitations into the counters and the captures.
_NO_IPV6 = "f=/proc/sys/net/ipv6/conf/default/disable_ipv6; [ ! -e $f ] || echo 1 > $f"


def wires(network: Network) -> dict[str, str]:
    """The node in the middle of each switch's uplink that needs one."""
    uplinks = network.layout.topology.uplinks if network.impairer == "wire" else {}
    return {name: f"{name}-wire" for name, link in uplinks.items() if is_impaired(link)}


def build(network: Network, stack: ExitStack) -> dict[str, int]:
    """Returns a process id in each node. The nodes last until `stack` closes."""
    Mininet.inited = True  # Its set-up changes sysctls of the whole machine.
    mininet, layout, middles = Mininet(controller=None), network.layout, wires(network)
    for name in (*layout.hosts, *layout.switches, *middles.values()):
        node = mininet.addHost(name, cls=Node)
        stack.callback(node.terminate)
        _run(node, ["sh", "-c", _NO_IPV6], ["ip", "link", "set", "dev", "lo", "up"])
    for name, cable in layout.cables.items():
        _lay(mininet, layout, cable, middles.get(name))
    _address_hosts(mininet, layout)
    _shape_uplinks(mininet, network)
    if network.switch == "bmv2" and layout.topology.loop:
        for name in layout.switches:
            _run(mininet[name], *loop_commands(layout.topology.mtu))
    return {name: node.pid for name, node in mininet.items()}


def _lay(mininet: Any, layout: Layout, cable: Cable, middle: str | None) -> None:
    lower, upper = ((end.node, end.interface) for end in (cable.lower, cable.upper))
    pairs = [(lower, upper)]
    if middle:
        pairs = [(lower, (middle, wire.LOWER)), ((middle, wire.UPPER), upper)]
    for (node1, name1), (node2, name2) in pairs:
        mininet.addLink(node1, node2, intfName1=name1, intfName2=name2)
        _run(mininet[node1], *interface_commands(name1, layout.topology.mtu))
        _run(mininet[node2], *interface_commands(name2, layout.topology.mtu))


def _address_hosts(mininet: Any, layout: Layout) -> None:
    """Each knows its switch for good: on a lossy link, one lost ARP would cost a second."""
    for name, address in layout.hosts.items():
        interface, switch = End(node=name, port=0).interface, layout.switch_beside(name)
        _run(
            mininet[name],
            ["ip", "link", "set", "dev", interface, "address", address.mac],
            ["ip", "address", "add", f"{address.ip}/{PREFIX_LENGTH}", "dev", interface],
            ["ip", "neighbour", "add", switch.ip, "lladdr", switch.mac, "dev", interface],
        )


def _shape_uplinks(mininet: Any, network: Network) -> None:
    topology = network.layout.topology
    for name, link in topology.uplinks.items():
        cable = network.layout.cables[name]
        for sender, way in ((cable.lower, link), (cable.upper, link.downward)):
            if words := qdisc(way, topology.mtu, network.impairer):
                command = ["tc", "qdisc", "add", "dev", sender.interface, "root", *words]
                _run(mininet[sender.node], command)


def _run(node: Any, *commands: list[str]) -> None:
    """Mininet's own way goes through a shell, and ignores failure."""
    for command in commands:
        run_inside(node.pid, command)
