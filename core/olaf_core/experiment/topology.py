"""The settings of the network: a tree of switches, whose root is next to the bottleneck."""

import math
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from olaf_core.errors import suggest
from olaf_core.experiment.base import DurationMs, RateBps, Settings, Share

ROOT = "s1"
MAX_SWITCHES = 64
LEAST_MTU = 576


class Direction(Settings):
    """One direction of a link."""

    bottleneck: RateBps = math.inf
    """The rate, such as `10mbit`."""
    delay: DurationMs = 0.0
    """The one-way delay, such as `20ms`."""
    loss: Share = 0.0
    """The share of packets lost, such as `0.05` or `5%`."""
    jitter: DurationMs = Field(0.0, le=60_000)
    """Simulator only: a further delay, uniform up to this. Packets keep their order."""
    reorder: Share = 0.0
    """Simulator only: the share of packets that come `reorder_delay` late, and are overtaken."""
    reorder_delay: DurationMs = Field(5.0, le=60_000)
    """Simulator only: how late."""
    buffer: int = Field(256, ge=1, le=65536)
    """Simulator only: the packets that may wait for the link, with the one being sent."""
    cross_traffic: Share = 0.0
    """Simulator only: the share of the rate that others' packets take, Poisson and full-sized."""


class Uplink(Direction):
    """The link from a switch towards the servers."""

    down: Direction | None = None
    """The way back, where it differs. Keys that it leaves out are the same both ways."""

    @model_validator(mode="before")
    @classmethod
    def _down_takes_what_it_leaves_out(cls, table: Any) -> Any:
        if isinstance(table, Mapping) and isinstance(table.get("down"), Mapping):
            both_ways = {key: table[key] for key in Direction.model_fields if key in table}
            return {**table, "down": {**both_ways, **table["down"]}}
        return table

    @property
    def downward(self) -> Direction:
        return self.down or self


class SwitchSettings(Uplink):
    """A further switch, with the link to its parent."""

    name: str = Field(pattern=r"^[a-z][a-z0-9]{0,7}$")
    """Up to eight lower-case letters and digits."""
    parent: str = ROOT
    """The next switch towards the servers: `s1`, or one listed above."""


class Topology(Uplink):
    """The root switch `s1` with its link to the servers, and any switches below it."""

    mtu: int = Field(1500, ge=LEAST_MTU, le=9000)
    """The largest IP packet that the path carries. Shards shrink to fit."""
    loop: bool = True
    """Whether the switch has a looped-back port. Without one, the server pads its credits."""
    switches: tuple[SwitchSettings, ...] = Field((), max_length=MAX_SWITCHES - 1)

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        names = [ROOT]
        for switch in self.switches:
            if switch.name in names:
                raise ValueError(f"two switches are named '{switch.name}'; rename one")
            if switch.parent not in names:
                raise ValueError(
                    f"no switch '{switch.parent}' comes before '{switch.name}'; "
                    + suggest(switch.parent, names)
                )
            names.append(switch.name)
        if self.switches and not self.loop:
            raise ValueError("a tree of switches needs their looped-back ports; set loop = true")
        return self

    @property
    def uplinks(self) -> dict[str, Uplink]:
        """Each switch's link towards the servers, parents first."""
        return {ROOT: self, **{switch.name: switch for switch in self.switches}}

    @property
    def simulated_only(self) -> list[str]:
        """The keys that some link sets, and that no live link knows."""
        ways = [way for link in self.uplinks.values() for way in (link, link.downward)]
        return [
            key
            for key in ("jitter", "reorder", "buffer", "cross_traffic")
            if any(getattr(way, key) != Direction.model_fields[key].default for way in ways)
        ]

    @property
    def leaves(self) -> list[str]:
        parents = {switch.parent for switch in self.switches}
        return [name for name in self.uplinks if name not in parents]
