"""A job's latest deliveries, from which the sawtooth of each cluster can be drawn exactly."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from olaf_core.native import Compiled, address_of, pointer_to
from olaf_switch.native.memory import Struct, Words

_TEETH = 16
_FEWEST_DELIVERIES = 2048
_MOST_DELIVERIES = 65536


class Teeth(BaseModel, frozen=True):
    """The corners of a cluster's AoM, averaged over shards. Straight lines between are exact."""

    job: str
    cluster: int
    seconds: tuple[float, ...]
    aom_ms: tuple[float, ...]

    def shifted(self, by_s: float) -> "Teeth":
        seconds = tuple(round(at_s + by_s, 6) for at_s in self.seconds)
        return self.model_copy(update={"seconds": seconds})


class LastTeeth(BaseModel, frozen=True):
    """`teeth.json`."""

    format: Literal[1] = 1
    teeth: tuple[Teeth, ...]


class Gains(Struct):
    """A ring of how much each delivery made its cluster's newest stamps newer."""

    stamps_us: Words
    """By cluster, the address of a stamp for each shard."""
    ring: Words
    """A time, a cluster and a gain in each place."""
    places: int
    count: int


def add_gain(gains: Gains, cluster: int, shard: int, generated_us: int, now_us: int) -> None:
    stamps_us = Words(gains.stamps_us[cluster])
    newest_us = min(generated_us, now_us)
    if newest_us > stamps_us[shard]:
        place = gains.ring + 3 * (gains.count % gains.places)
        place[0] = now_us
        place[1] = cluster
        place[2] = newest_us - stamps_us[shard]
        stamps_us[shard] = newest_us
        gains.count += 1


_ADD_GAIN = Compiled(add_gain)


class Deliveries:
    """Its memory does not grow with the length of the run."""

    def __init__(self, job: str, clusters: int, shards: int) -> None:
        self._job = job
        self._shards = shards
        self._began_us: dict[int, int] = {}
        self._stamps_us: dict[int, NDArray[np.int64]] = {}
        places = min(max(_TEETH * clusters * shards, _FEWEST_DELIVERIES), _MOST_DELIVERIES)
        self._ring, self._addresses = np.zeros((places, 3), np.int64), np.zeros(256, np.int64)
        self.gains = gains = Gains.allocate()
        gains.ring, gains.places = pointer_to(Words, self._ring), places
        gains.stamps_us = pointer_to(Words, self._addresses)

    def begin(self, cluster: int, now_us: int) -> None:
        """The cluster's age is zero now."""
        self._began_us[cluster] = now_us
        self._stamps_us[cluster] = np.full(self._shards, now_us, np.int64)
        self._addresses[cluster] = address_of(self._stamps_us[cluster])

    def add(self, cluster: int, shard: int, generated_us: int, now_us: int) -> None:
        if not 0 <= shard < len(self._stamps_us[cluster]):
            raise IndexError("no such shard")
        _ADD_GAIN.call(self.gains.address, cluster, shard, generated_us, now_us)

    def teeth(self, now_us: int) -> tuple[Teeth, ...]:
        """Walks back from now, which is second 0."""
        count, places = self.gains.count, len(self._ring)
        gains = self._ring[np.arange(max(count - places, 0), count) % places].tolist()
        totals_us = {c: sum(stamps.tolist()) for c, stamps in sorted(self._stamps_us.items())}
        corners = {cluster: [(now_us, total_us)] for cluster, total_us in totals_us.items()}
        for at_us, cluster, gain_us in reversed(gains):
            corners[cluster] += [(at_us, totals_us[cluster]), (at_us, totals_us[cluster] - gain_us)]
            totals_us[cluster] -= gain_us
        known_from_us = gains[0][0] if count >= places else 0
        for cluster, total_us in totals_us.items():
            corners[cluster].append((max(known_from_us, self._began_us[cluster]), total_us))
        return tuple(self._of(cluster, each[::-1], now_us) for cluster, each in corners.items())

    def _of(self, cluster: int, corners: list[tuple[int, int]], now_us: int) -> Teeth:
        ages_us = ((at_us * self._shards - total_us) / self._shards for at_us, total_us in corners)
        return Teeth(
            job=self._job,
            cluster=cluster,
            seconds=tuple((at_us - now_us) / 1e6 for at_us, _ in corners),
            aom_ms=tuple(round(age_us / 1000, 3) for age_us in ages_us),
        )
