"""The model's side of the server: which segments are applied, and the versions that result."""

from collections import Counter
from dataclasses import replace

from olaf_core.checkpoint import Checkpoint
from olaf_core.model import Model, Moments
from olaf_core.native import Compiled, address_of
from olaf_core.plan import JobPlan
from olaf_core.wire.segments import Segment
from olaf_ps.arrivals import Outcome, Run, magnitude_of
from olaf_ps.history import History, Version
from olaf_ps.optimiser import OptimiserState, ShardOptimiser, step
from olaf_ps.scales import Scales, ScaleState, observe
from olaf_switch.native.memory import Struct, Words

_FORGOTTEN = -1


class _State(Struct):
    optimiser: OptimiserState
    scales: ScaleState
    max_staleness: int
    version: int
    history: int
    shard_steps: Words
    """A ring with the address of that of each version in the history."""
    staleness: int
    """In all, of the segments of the last run that were applied."""


def _apply(state: _State, run: Run, env_steps: int) -> int:
    """Returns how many contributors the applied segments had."""
    contributions = 0
    state.staleness = 0
    for index in range(run.count):
        if run.outcomes[index] != Outcome.ACCEPTED:
            continue
        segment = run.segments + index
        staleness = _staleness(state, segment)
        if staleness == _FORGOTTEN or staleness > state.max_staleness:
            run.outcomes[index] = Outcome.STALE
            continue
        step(state.optimiser, segment, staleness, env_steps)
        observe(state.scales, segment.shard, magnitude_of(segment))
        run.outcomes[index] = Outcome.APPLIED
        contributions += segment.contributors
        state.staleness += staleness
    return contributions


def _staleness(state: _State, segment: Segment) -> int:
    """How often its shard has been stepped since its version."""
    behind = (state.version - segment.version) & 0xFFFFFFFF
    address = state.shard_steps[(state.version + state.history - behind) % state.history]
    if behind >= state.history or not address:
        return _FORGOTTEN
    return state.optimiser.steps[segment.shard] - Words(address)[segment.shard]


_APPLY = Compiled(_apply)


class Trainer:
    def __init__(self, job: JobPlan, start: Checkpoint, counts: Counter[str]) -> None:
        self._start = start
        self._counts = counts
        self._optimiser = ShardOptimiser(job.settings, job.sharding, start)
        self.scales = Scales(job.sharding.shards)
        self.history = History(
            job.sharding.history, start.version, start.model.view(), self._optimiser.steps
        )
        self.has_news = False
        self._shard_steps = Words.allocate(job.sharding.history)
        self._state = state = _State.allocate()
        state.optimiser, state.scales = self._optimiser.state, self.scales.state
        state.history, state.shard_steps = job.sharding.history, self._shard_steps
        state.max_staleness = min(job.settings.server.max_staleness, 2**62)
        self._remember(self.history.newest)

    def apply(self, run: Run, env_steps: int) -> None:
        """Steps along each accepted segment's mean, unless it is too stale."""
        if contributions := _APPLY.call(self._state.address, run.address, min(env_steps, 2**62)):
            self._counts["contributions"] += contributions
            self._counts["staleness"] += self._state.staleness
            self.has_news = True

    def next_version(self, moments: Moments) -> Version:
        self.has_news = False
        model = Model(self._optimiser.weights, *moments.mean_and_variance())
        self._remember(self.history.add(model.view(), self._optimiser.steps))
        return self.history.newest

    def checkpoint(self, moments: Moments, env_steps: int) -> Checkpoint:
        version = self.history.newest.number
        state = replace(self._start, moments=moments, version=version, env_steps=env_steps)
        return self._optimiser.save_into(state)

    def _remember(self, version: Version) -> None:
        """In the place of the version that the history has just let go."""
        self._state.version = version.number
        self._shard_steps[version.number % self._state.history] = address_of(version.shard_steps)
