"""Checks the state, MTU and offloads of every interface in a running network."""

import json
from collections.abc import Iterator
from typing import Any

from olaf.doctor.findings import Finding, fail, ok
from olaf.launch.bmv2 import LOOP_INTERFACES
from olaf.network import wire
from olaf.network.namespaces import run_inside
from olaf.network.state import Network

_OFFLOADS = {
    "tx-checksumming": "tx",
    "tcp-segmentation-offload": "tso",
    "generic-segmentation-offload": "gso",
    "generic-receive-offload": "gro",
}


def check_links(network: Network) -> list[Finding]:
    mtu, faults = network.layout.topology.mtu, list[Finding]()
    for node, pid in network.pids.items():
        listing = json.loads(run_inside(pid, ["ip", "-json", "link", "show"]))
        present = {interface["ifname"]: interface for interface in listing}
        for name in _interfaces(network, node):
            if name in present:
                faults += _faults(node, pid, present[name], mtu)
            else:
                detail = f"{node} has lost its interface {name}"
                faults.append(fail("link", name, detail, "take the network down and up again"))
    return faults or [ok("link", f"every link is up, with MTU {mtu} and no offloads")]


def _interfaces(network: Network, node: str) -> list[str]:
    layout = network.layout
    has_loop = network.switch == "bmv2" and layout.topology.loop and node in layout.switches
    loop = list(LOOP_INTERFACES.values()) if has_loop else []
    return [end.interface for end in layout.ends(node)] + loop or [wire.LOWER, wire.UPPER]


def _faults(node: str, pid: int, interface: dict[str, Any], mtu: int) -> Iterator[Finding]:
    name, shell = interface["ifname"], f"run: olaf network shell {node} --"
    if "UP" not in interface["flags"]:
        yield fail("link", name, f"{name} on {node} is down", f"{shell} ip link set {name} up")
    if interface["mtu"] < mtu:
        detail = f"{name} on {node} has MTU {interface['mtu']}, but the experiment counts on {mtu}"
        yield fail("mtu", name, detail, f"{shell} ip link set {name} mtu {mtu}")
    features = run_inside(pid, ["ethtool", "--show-offload", name]).splitlines()
    enabled = {line.partition(":")[0] for line in features if ": on" in line}
    if flags := [flag for feature, flag in _OFFLOADS.items() if feature in enabled]:
        yield fail(
            "offloads",
            name,
            f"{name} on {node} has offloads on ({', '.join(flags)}), "
            "so the switch may get unfinished checksums or joined packets",
            f"{shell} ethtool -K {name} {' '.join(f'{flag} off' for flag in flags)}",
        )
