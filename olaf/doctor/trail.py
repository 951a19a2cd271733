"""Says where lost probes stopped, from how far each switch's counters moved."""

import itertools
from collections import Counter
from dataclasses import dataclass

from olaf.doctor.probe import PROBES

# Counters are not per packet, and on a busy switch what is left of other traffic is noise.
_SEEN = PROBES / 4
_INSTALL = "run `olaf ctl install`"


@dataclass(frozen=True)
class Stop:
    where: str
    """A node, or a link as `below->above`."""
    words: str
    fix: str | None = None
    """None on a link, where the fix depends on the probe's size."""


def locate(source: str, rises: dict[str, Counter[str]], has_server: bool) -> Stop:
    """`rises` has the switches in the order in which a probe from `source` meets them."""
    path = [source, *rises]
    for below, switch in itertools.pairwise(path):
        if rises[switch]["relayed_up"] < _SEEN:
            return _not_relayed(below, switch, rises[switch])
    if rises[path[-1]]["relayed_down"] < _SEEN:
        return _unanswered(path[-1], rises[path[-1]], has_server)
    for above, switch in itertools.pairwise(reversed(path[1:])):
        if rises[switch]["relayed_down"] < _SEEN:
            return Stop(f"{above}->{switch}", f"on its way back, between {above} and {switch}")
    return Stop(f"{path[1]}->{source}", f"on its way back, between {path[1]} and {source}")


def _not_relayed(below: str, switch: str, rise: Counter[str]) -> Stop:
    if rise["refused"] >= _SEEN:
        return Stop(switch, f"at {switch}, which refuses it", f"its tables differ; {_INSTALL}")
    if rise["unroutable"] + rise["forwarded"] >= _SEEN:
        words = f"at {switch}, which does not take the address for its own"
        return Stop(switch, words, f"its tables differ; {_INSTALL}")
    return Stop(f"{below}->{switch}", f"between {below} and {switch}")


def _unanswered(root: str, rise: Counter[str], has_server: bool) -> Stop:
    if rise["refused"] >= _SEEN:
        words = f"on its way back, at {root}, which refuses the server's answer"
        return Stop(root, words, f"the server must send from its address in the plan; {_INSTALL}")
    if not has_server:
        words = f"after {root}: no server answers, by UDP or by gRPC"
        return Stop("server", words, "start the server, or check its address and its firewall")
    return Stop(f"{root}->server", f"between {root} and the server")
