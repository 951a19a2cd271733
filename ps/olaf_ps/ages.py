"""Each cluster's Age of Model and silence, kept up from the segments that arrive."""

from olaf_core.age import Sawtooth, SawtoothState, deliver
from olaf_core.native import Compiled
from olaf_core.plan import JobPlan
from olaf_core.status import ClusterStatus
from olaf_core.teeth import Deliveries, Gains, add_gain
from olaf_ps.arrivals import Outcome, Run
from olaf_switch.native.memory import Words


def _age(run: Run, aoms: Words, silences: Words, gains: Gains, now_us: int) -> None:
    for index in range(run.count):
        segment = run.segments + index
        outcome = run.outcomes[index]
        if outcome > Outcome.STALE or not aoms[segment.cluster]:
            continue
        deliver(SawtoothState(silences[segment.cluster]), segment.shard, now_us, now_us)
        if outcome == Outcome.APPLIED:
            aom = SawtoothState(aoms[segment.cluster])
            deliver(aom, segment.shard, segment.generated_us, now_us)
            add_gain(gains, segment.cluster, segment.shard, segment.generated_us, now_us)


_AGE = Compiled(_age)


class Ages:
    def __init__(self, job: JobPlan) -> None:
        self._shards = job.sharding.shards
        self._sawtooths: dict[int, tuple[Sawtooth, Sawtooth]] = {}
        self._aoms, self._silences = Words.allocate(256), Words.allocate(256)  # By cluster.
        self.deliveries = Deliveries(job.settings.label, len(job.settings.clusters), self._shards)

    def begin(self, cluster: int, now_us: int) -> None:
        """The cluster ages from the first time that this is called."""
        if cluster not in self._sawtooths:
            aom, silence = Sawtooth(self._shards, now_us), Sawtooth(self._shards, now_us)
            self._sawtooths[cluster] = aom, silence
            self._aoms[cluster], self._silences[cluster] = aom.state.address, silence.state.address
            self.deliveries.begin(cluster, now_us)

    def take(self, run: Run, now_us: int) -> None:
        """Only clusters that have begun age."""
        tables = self._aoms.address, self._silences.address, self.deliveries.gains.address
        _AGE.call(run.address, *tables, now_us)

    def statuses(self, now_us: int) -> tuple[ClusterStatus, ...]:
        return tuple(
            ClusterStatus(number=number, aom=aom.summary(now_us), silence=silence.summary(now_us))
            for number, (aom, silence) in sorted(self._sawtooths.items())
        )
