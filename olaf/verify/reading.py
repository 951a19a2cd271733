"""From an experiment to a scenario. Its defaults are the simulator's, from the same keys."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from olaf.sim.cadence import speed_of
from olaf.sim.planning import full_shards, simulated_plan
from olaf.verify.scenario import PROPERTIES, Cluster, Link, Period, Property, Scenario
from olaf_core.errors import InputError
from olaf_core.experiment import Experiment, Job
from olaf_core.experiment.files import overlay
from olaf_core.experiment.verification import Terms
from olaf_core.model import ModelShape
from olaf_core.plan import FASTEST_BPS, JobPlan, Plan, WorkerPlan
from olaf_core.status import Member
from olaf_core.timing import ACK_SHARE, BURST_US, Timing
from olaf_core.wire.lanes import LANE, reward_to_wire


def plan_of(experiment: Experiment) -> Plan:
    """As `olaf sim` has it: with `traffic.shards` or the models' own, and at `sim.load`."""
    for tenant in experiment.verify.tenants:
        sizes = [len(job.clusters) for job in experiment.jobs if tenant.job in (None, job.label)]
        if (tenant.cluster or 0) > max(sizes):
            raise InputError(
                f"verify.tenants: there are clusters 1 to {max(sizes)}, and no {tenant.cluster}"
            )
    return simulated_plan(experiment, [_shape(experiment, j) for j in experiment.jobs])


def _shape(experiment: Experiment, job: Job) -> ModelShape:
    if job.traffic.shards is not None:
        return full_shards(experiment, job.traffic.shards)
    if job.algorithm == "own":
        raise InputError(f"the size of {job.label}'s model is not known; set traffic.shards")
    from olaf_workers.learning import model_shape  # It imports Gymnasium.

    return model_shape(job)


def scenario_of(plan: Plan) -> Scenario:
    link, members = _link(plan), _members(plan)
    clusters = tuple(
        _cluster(plan, job, number, members[job.number, number], link)
        for job in plan.jobs
        for number in range(1, len(job.settings.clusters) + 1)
        if (job.number, number) not in plan.removed_clusters
    )
    combines = plan.experiment.queue.mode == "olaf"
    return Scenario(combines, plan.capacity, link, clusters, plan.experiment)


def mean_reward(experiment: Experiment) -> float:
    """What sets the threshold where the solver picks rewards. Its size only scales them."""
    return experiment.jobs[0].traffic.reward


def _link(plan: Plan) -> Link:
    topology, jobs = plan.experiment.topology, plan.jobs
    least_bytes = min(
        each.frame_bytes - LANE.itemsize * (each.values - each.lanes(each.shards - 1))
        for each in (job.sharding for job in jobs)
    )
    full_bytes = jobs[0].sharding.frame_bytes
    service_us = _up(8e6 * full_bytes / topology.bottleneck)
    return Link(
        window=plan.experiment.queue.window or 1,
        service_us=service_us,
        least_service_us=max(service_us * least_bytes // full_bytes, 1),
        delay_us=_us(topology.delay),
        return_us=_us(topology.downward.delay) + _ack_us(plan, service_us),
    )


def _ack_us(plan: Plan, service_us: int) -> int:
    """An ACK's longest time on the link, and at a server that cannot answer every segment."""
    shared_us = max(Timing.of(job).ack_us for job in plan.jobs)  # At a job's share of the link.
    pace_us = shared_us / ACK_SHARE
    is_paced = pace_us > service_us
    # Every job may send an ACK and a heartbeat at once, and one that paces may send a burst.
    backlog_us = 2 * shared_us + is_paced * ACK_SHARE * BURST_US
    # Servers pace for FASTEST_BPS at most, so a faster link clears what they send sooner.
    backlog_us *= min(FASTEST_BPS / plan.experiment.topology.downward.bottleneck, 1)
    return _up(backlog_us + is_paced * pace_us)


def _cluster(plan: Plan, job: JobPlan, number: int, members: list[int], link: Link) -> Cluster:
    settings, shards = job.settings, job.sharding.shards
    terms = _terms(plan.experiment, settings, number)
    speeds = _speeds(plan, job, number, members)
    periods = tuple(_period(settings, terms, speed) for speed in speeds)
    # As a worker paces: no faster than the link or its own top rate, and done in half a period.
    segment_us = max(link.service_us, 8e6 * job.sharding.frame_bytes / job.up_bps)
    pace_us = min(segment_us, max(period.longest_us for period in periods) / 2 / shards)
    return Cluster(
        job=settings.label,
        number=number,
        workers=periods,
        shards=shards,
        quota=min(settings.clusters[number - 1].quota or plan.capacity, plan.capacity),
        tolerance=_tolerance(plan.experiment, settings, number),
        lateness_us=_up((shards - 1) * pace_us) if terms.lateness is None else _us(terms.lateness),
        feedback_wait_us=_us(terms.feedback_wait or 0),
        max_skips=0 if settings.send.rule.lower() == "always" else settings.send.max_skips,
        max_losses=terms.max_losses or 0,
        unrated_every=settings.send.unrated_every,
        is_plain=settings.algorithm == "ppo" and not settings.ppo.local_steps,
        limits_us=tuple(_limits_us(terms)),
    )


def _terms(experiment: Experiment, job: Job, number: int) -> Terms:
    verify = experiment.verify
    own = (t for t in verify.tenants if t.job in (None, job.label) and t.cluster in (None, number))
    table: dict[str, Any] = {}
    for layer in (verify, *own):
        table = overlay(table, layer.model_dump(include=set(Terms.model_fields), exclude_none=True))
    return Terms.model_validate(table)


def _limits_us(terms: Terms) -> Iterator[tuple[Property, int]]:
    for each in PROPERTIES:
        own_ms = getattr(terms.silence, each.kind) if each.measure == "silence" else None
        limit_ms = getattr(terms, each.kind) if own_ms is None else own_ms
        if limit_ms is not None:
            yield each, _down(1000 * limit_ms)


def _members(plan: Plan) -> dict[tuple[int, int], list[int]]:
    """The numbers of the workers of each job and cluster."""
    members = defaultdict(list)
    workers: list[WorkerPlan | Member] = [*plan.workers, *plan.added_workers]
    for worker in workers:
        members[worker.job, worker.cluster].append(worker.number)
    return members


def _speeds(plan: Plan, job: JobPlan, number: int, members: list[int]) -> list[float]:
    """A cluster that lists no worker is taken to get its own number, or else the job's."""
    places = [i for i, each in enumerate(members) if (job.number, each) not in plan.removed_workers]
    expected = range(job.settings.clusters[number - 1].workers or job.settings.workers)
    return [speed_of(job.settings, number, place) for place in places or expected]


def _period(job: Job, terms: Terms, speed: float) -> Period:
    traffic = job.traffic
    if (traffic.arrivals == "poisson" or traffic.off) and terms.longest_period is None:
        raise InputError(
            f"{job.label}'s workers may pause for any time, so no age is bounded; "
            "set verify.longest_period to the most that may be assumed"
        )
    jitter = 1.0 if traffic.arrivals == "poisson" else traffic.jitter
    in_burst = 1 / traffic.burst_speedup if traffic.burst > 1 else 1.0
    after_burst = traffic.burst - (traffic.burst - 1) * in_burst
    straggling = traffic.straggler_slowdown if traffic.stragglers else 1.0
    mean_ms = traffic.compute / speed
    shortest_ms = terms.shortest_period or mean_ms * (1 - jitter) * in_burst
    longest_ms = terms.longest_period or mean_ms * (1 + jitter) * after_burst * straggling
    return Period(max(_down(1000 * shortest_ms), 1), _us(longest_ms))


def _tolerance(experiment: Experiment, job: Job, number: int) -> int | None:
    own, queue = job.clusters[number - 1].threshold, experiment.queue
    share = queue.threshold if own is None else own
    if share == "off" or queue.mode != "olaf":
        return None
    of_mean = abs(reward_to_wire(mean_reward(experiment))) * round(share * 65536) >> 16
    return max(of_mean, reward_to_wire(queue.threshold_floor))


def _us(ms: float) -> int:
    """Of a time that is assumed to be the longest, so it is rounded up."""
    return _up(1000 * ms)


def _up(us: float) -> int:
    """Rounds up, but not for what floats get wrong."""
    return math.ceil(round(us, 6))


def _down(us: float) -> int:
    return -_up(-us)
