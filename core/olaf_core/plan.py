"""The plan: all that any role needs to know, as a pure function of an experiment and its sites."""

import itertools
import math
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from olaf_core.errors import InputError, suggest
from olaf_core.experiment import Experiment, Job
from olaf_core.experiment.queue import MAX_SEATS, MAX_SLOTS
from olaf_core.experiment.topology import Uplink
from olaf_core.files import replacing
from olaf_core.limits import MAX_PLAN_BYTES, check_size
from olaf_core.model import ModelShape
from olaf_core.program import KEYS
from olaf_core.shards import Sharding
from olaf_core.sites import Address, ServerSite, Sites, SwitchSite
from olaf_core.status import Member

# Even with no bottleneck, bursts are paced, or a large model would overflow socket buffers.
FASTEST_BPS = 400e6


def worker_name(job: int, number: int) -> str:
    return f"j{job}w{number}"


@dataclass(frozen=True)
class WorkerPlan:
    """Jobs, their clusters and their workers are numbered from 1."""

    job: int
    cluster: int
    number: int
    """Zero asks the server for one."""
    switch: str

    @property
    def name(self) -> str:
        return worker_name(self.job, self.number)


@dataclass(frozen=True)
class JobPlan:
    number: int
    settings: Job
    sharding: Sharding
    site: ServerSite
    workers: int
    up_bps: float
    down_bps: float
    """This job's share of the slowest link down."""
    pads_credits: bool
    period_us: float = math.inf
    """The shortest period of a `periodic` queue on its way, which its heartbeats must clock."""
    run_id: str = ""


def needs_buffer_role(job: Job) -> bool:
    """Whether a process of ours holds the job's trajectories."""
    return job.generators > 0 and job.buffer.url is None


def planned_workers(experiment: Experiment) -> list[WorkerPlan]:
    workers = []
    for job_number, job in enumerate(experiment.jobs, 1):
        numbers = itertools.count(1)
        leaves = itertools.cycle(experiment.topology.leaves)
        for cluster_number, cluster in enumerate(job.clusters, 1):
            for _ in range(job.workers if cluster.workers is None else cluster.workers):
                switch = cluster.switch or next(leaves)
                workers.append(WorkerPlan(job_number, cluster_number, next(numbers), switch))
    return workers


def loopback_sites(experiment: Experiment, ports: Iterator[int]) -> Sites:
    """Every role on this machine, on the given free ports."""

    def address() -> Address:
        return Address(ip="127.0.0.1", udp_port=next(ports))

    def grpc() -> str:
        return f"127.0.0.1:{next(ports)}"

    def server(job: Job) -> ServerSite:
        return ServerSite(
            address=address(), grpc=grpc(), buffer=grpc() if needs_buffer_role(job) else None
        )

    return Sites(
        switches={
            name: SwitchSite(grpc=grpc(), uplink=address(), access=address())
            for name in experiment.topology.uplinks
        },
        servers=tuple(map(server, experiment.jobs)),
        workers={worker.name: address() for worker in planned_workers(experiment)},
    )


class Plan(BaseModel, frozen=True):
    format: Literal[1] = 1
    experiment: Experiment
    shapes: tuple[ModelShape, ...]
    sites: Sites
    program: Path | None = None
    """A user's own compiled P4 program."""
    run_id: str = ""
    """Tells runs apart that have the same addresses. A switch keeps that of its plan."""
    added_workers: tuple[Member, ...] = ()
    """Admitted by an operator, without joining."""
    removed_workers: tuple[tuple[int, int], ...] = ()
    """Each a job and a worker that an operator keeps out, even if it joins."""
    removed_clusters: tuple[tuple[int, int], ...] = ()
    """Each a job and a cluster. They keep their numbers, and so do all after them."""

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            check_size(path, MAX_PLAN_BYTES, "a plan")
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise InputError(f"{path} is not a plan of OLAF's: {key} {first['msg']}") from None

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_text(self.model_dump_json(indent=2, exclude_none=True) + "\n")

    @property
    def workers(self) -> list[WorkerPlan]:
        return planned_workers(self.experiment)

    @property
    def jobs(self) -> list[JobPlan]:
        topology, jobs = self.experiment.topology, self.experiment.jobs
        links = topology.uplinks.values()
        is_periodic = self.experiment.queue.mode == "periodic"
        return [
            JobPlan(
                number,
                job,
                Sharding.fitting(shape, topology.mtu),
                site,
                workers=sum(worker.job == number for worker in self.workers),
                up_bps=min(FASTEST_BPS, *(link.bottleneck for link in links)),
                down_bps=min(FASTEST_BPS, *(link.downward.bottleneck for link in links))
                / len(jobs),
                pads_credits=not topology.loop,
                period_us=min(map(self.period_us, topology.uplinks)) if is_periodic else math.inf,
                run_id=self.run_id,
            )
            for number, (job, shape, site) in enumerate(
                zip(jobs, self.shapes, self.sites.servers, strict=True), 1
            )
        ]

    def job(self, label: str | None) -> JobPlan:
        """A job by its name. A plan of one job needs none."""
        jobs = {job.settings.label: job for job in self.jobs}
        if label is None and len(jobs) == 1:
            return self.jobs[0]
        if label not in jobs:
            raise InputError(f"which job? {suggest(label or '', jobs)}")
        return jobs[label]

    def worker(self, label: str | None, number: int) -> WorkerPlan:
        job = self.job(label)
        for worker in self.workers:
            if (worker.job, worker.number) == (job.number, number):
                return worker
        raise InputError(f"the plan has workers 1 to {job.workers}, and no worker {number}")

    def further_worker(self, label: str | None, cluster: int) -> WorkerPlan:
        """One that the experiment does not list. The server numbers it when it joins."""
        job = self.job(label)
        clusters = job.settings.clusters
        if not 1 <= cluster <= len(clusters):
            raise InputError(f"the job has clusters 1 to {len(clusters)}, and no cluster {cluster}")
        switch = clusters[cluster - 1].switch or self.experiment.topology.leaves[0]
        return WorkerPlan(job.number, cluster, 0, switch)

    @property
    def demand(self) -> int:
        """The slots that hold one whole update of every cluster."""
        return _demand(self.experiment, self.shapes)

    @property
    def capacity(self) -> int:
        return self.experiment.queue.capacity or self.demand

    def period_us(self, switch: str) -> float:
        """Of `periodic`. By default the shortest in which the link can empty a full queue."""
        if period_ms := self.experiment.queue.period:
            return 1000 * period_ms
        frame_bytes = Sharding.fitting(self.shapes[0], self.experiment.topology.mtu).frame_bytes
        rate_bps = min(self.uplink(switch).bottleneck, FASTEST_BPS)
        return min(self.capacity, self.demand) * 8e6 * frame_bytes / rate_bps

    def uplink(self, switch: str) -> Uplink:
        uplinks = self.experiment.topology.uplinks
        if switch not in uplinks:
            raise InputError(f"no switch is named '{switch}'; {suggest(switch, uplinks)}")
        return uplinks[switch]

    def switch_id(self, switch: str) -> int:
        return list(self.experiment.topology.uplinks).index(switch) + 1


def new_run_id() -> str:
    """For a launcher to draw, so that `make_plan` stays pure."""
    return secrets.token_hex(8)


def make_plan(
    experiment: Experiment,
    shapes: list[ModelShape],
    sites: Sites,
    program: Path | None = None,
    run_id: str = "",
) -> Plan:
    plan = Plan(
        experiment=experiment, shapes=tuple(shapes), sites=sites, program=program, run_id=run_id
    )
    check_fit(experiment, shapes)
    if experiment.queue.mode == "sync":
        _check_seats(experiment)
    for job, shape in zip(experiment.jobs, shapes, strict=False):
        _check_sparsity(job, shape, experiment.queue.mode)
    return plan


def check_fit(experiment: Experiment, shapes: Sequence[ModelShape]) -> None:
    demand = _demand(experiment, shapes)
    if demand > KEYS or (experiment.queue.capacity or demand) > MAX_SLOTS:
        raise InputError(
            f"these clusters and models have {demand} shards in all, but the program is "
            f"compiled for {KEYS} shards in {MAX_SLOTS} slots; "
            "use fewer clusters or a smaller model"
        )


def _demand(experiment: Experiment, shapes: Sequence[ModelShape]) -> int:
    shards = (Sharding.fitting(shape, experiment.topology.mtu).shards for shape in shapes)
    return sum(len(job.clusters) * n for job, n in zip(experiment.jobs, shards, strict=True))


def _check_sparsity(job: Job, shape: ModelShape, mode: str) -> None:
    if job.sparse.method != "off" and mode == "sync":
        raise InputError(
            "`sync` waits for every shard of every worker; "
            "set sparse.method = 'off', or use another mode of the queue"
        )
    weights = sum(layer.weights for layer in job.sparse.layers)
    if weights > shape.parameters:
        raise InputError(
            f"sparse.layers have {weights} weights, but the model of '{job.label}' has "
            f"{shape.parameters}; list no more than that"
        )


def _check_seats(experiment: Experiment) -> None:
    children = Counter(switch.parent for switch in experiment.topology.switches)
    crowds = Counter((w.job, w.cluster, w.switch) for w in planned_workers(experiment))
    for (_, cluster, switch), workers in crowds.items():
        if workers + children[switch] > MAX_SEATS:
            raise InputError(
                f"cluster {cluster} has {workers} workers on {switch}, but `sync` has {MAX_SEATS} "
                "seats for a cluster's workers and child switches; use more clusters or switches"
            )
