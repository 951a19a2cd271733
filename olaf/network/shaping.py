"""Gives a link its rate, delay and loss."""

import math
import subprocess

from olaf.network.state import Impairer, SwitchKind
from olaf_core.experiment.topology import Direction, Uplink
from olaf_core.plan import FASTEST_BPS

_ETHERNET_BYTES = 14
BUFFER_FRAMES = 256
_SMALLEST_FRAME_BYTES = 60
_BURST_S = 0.001  # A bucket that empties faster than the kernel's timer fires loses rate.


def has_netem() -> bool:
    """Tries it in a namespace that ends with the command."""
    command = ["unshare", "--net", "tc", "qdisc", "add", "dev", "lo", "root", "netem"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def choose_impairer(switch: SwitchKind) -> Impairer:
    if has_netem():
        return "netem"
    return "switch" if switch == "embedded" else "wire"


def is_impaired(link: Uplink) -> bool:
    return any(way.delay or way.loss for way in (link, link.downward))


def qdisc(way: Direction, mtu: int, impairer: Impairer) -> list[str]:
    """tc's words for the interface that sends this way; none if it needs no qdisc."""
    is_limited = math.isfinite(way.bottleneck)
    rate = ["rate", f"{way.bottleneck:.0f}bit"] if is_limited else []
    if impairer == "netem" and (way.delay or way.loss):
        # netem's limit also counts the frames that it is delaying.
        in_flight = min(way.bottleneck, FASTEST_BPS) * way.delay / 8000 / _SMALLEST_FRAME_BYTES
        impairments = ["delay", f"{1000 * way.delay:.0f}us", "loss", f"{100 * way.loss:f}%"]
        return ["netem", "limit", str(BUFFER_FRAMES + math.ceil(in_flight)), *impairments, *rate]
    if not is_limited:
        return []
    frame_bytes = mtu + _ETHERNET_BYTES
    # tc rounds the bucket down to its ticks, and tbf drops any frame that is larger.
    burst_bytes = max(frame_bytes + 64, round(way.bottleneck / 8 * _BURST_S))
    return ["tbf", *rate, "burst", str(burst_bytes), "limit", str(BUFFER_FRAMES * frame_bytes)]
