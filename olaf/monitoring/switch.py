"""A switch's metrics, from its P4 counters."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import Metric

from olaf.monitoring.families import JOB, Families
from olaf_controller.counters import with_sums
from olaf_core.plan import Plan

_OUTCOMES = ("appended", "merged", "replaced", "dropped")


def switch_families(plan: Plan, name: str, by_job: dict[int, Counter[str]]) -> Iterator[Metric]:
    """The counters of no job, such as those of other traffic, have no job's label."""
    labels = ["", *(job.label for job in plan.experiment.jobs)]
    for number, label in enumerate(labels):
        of_job, counts = Families({"switch": name, JOB: label}), by_job.get(number, Counter())
        yield of_job.counter("switch_packets", "The program's counters.", counts, by="counter")
        if label:
            sums = with_sums(counts)
            outcomes = {outcome: sums.get(outcome, 0) for outcome in _OUTCOMES}
            yield of_job.counter("switch_segments", "Segments received.", outcomes, by="outcome")
            yield of_job.gauge("switch_waiting_segments", "Slots in use.", sums["waiting"])
