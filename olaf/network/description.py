"""A running network in words, and as JSON."""

from typing import Any

from olaf.launch.bmv2 import BINARY
from olaf.network.shaping import is_impaired
from olaf.network.state import Network
from olaf_core.experiment.topology import Direction

_SWITCHES = {"bmv2": f"BMv2 ({BINARY})", "embedded": "the embedded switch"}
_IMPAIRERS = {
    "netem": "tc netem",
    "switch": "the embedded switch, since this kernel has no netem",
    "wire": "a relay process on the link, since this kernel has no netem",
}


def outline(network: Network) -> dict[str, Any]:
    layout = network.layout
    return {
        "switch": network.switch,
        "p4runtime": dict(zip(layout.switches, network.switch_grpc, strict=True)),
        "hosts": {name: address.ip for name, address in layout.hosts.items()},
        "links": {
            name: [c.lower.interface, c.upper.interface] for name, c in layout.cables.items()
        },
    }


def describe(network: Network) -> str:
    layout, uplinks = network.layout, network.layout.topology.uplinks
    lines = [f"The network is up, on {_SWITCHES[network.switch]}."]
    for name, grpc in zip(layout.switches, network.switch_grpc, strict=True):
        up, down = _way(uplinks[name]), _way(uplinks[name].downward)
        link = f"{up} each way" if up == down else f"{up} up; {down} down"
        lines.append(f"  {name:<8} P4Runtime {grpc}, to {layout.cables[name].upper.node}: {link}")
    for name, address in layout.hosts.items():
        cable = layout.cables.get(name)
        place = f"on {cable.upper.node} port {cable.upper.port}" if cable else "for the servers"
        lines.append(f"  {name:<8} {address.ip}, {place}")
    if any(map(is_impaired, uplinks.values())):
        lines.append(f"Delay and loss come from {_IMPAIRERS[network.impairer]}.")
    return "\n".join([*lines, "`olaf train --network` trains on it; `olaf network down` ends it."])


def describe_pings(table: dict[str, dict[str, float | None]]) -> str:
    def cell(source: str, target: str) -> str:
        if source == target:
            return "-"
        return "lost" if (time_ms := table[source][target]) is None else f"{time_ms:.1f}"

    rows = [["ms", *table], *([source, *(cell(source, t) for t in table)] for source in table)]
    times_ms = [time_ms for row in table.values() for time_ms in row.values()]
    tally = f"{len(times_ms) - times_ms.count(None)} of {len(times_ms)} pings answered"
    return "\n".join([*("".join(f"{word:>8}" for word in row) for row in rows), tally])


def _way(way: Direction) -> str:
    words = way.model_dump(mode="json")
    parts = [words["bottleneck"]]
    parts += [words["delay"]] if way.delay else []
    parts += [f"{100 * way.loss:g}% loss"] if way.loss else []
    return ", ".join(parts)
