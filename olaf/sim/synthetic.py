"""A simulation with synthetic traffic, from its plan to its result."""

import math
from collections.abc import Callable
from pathlib import Path

from olaf.sim.ledger import Ledger
from olaf.sim.native.server import Server
from olaf.sim.network import Network, Records
from olaf.sim.offers import Offers
from olaf.sim.planning import full_shards, offered_bps, simulated_plan
from olaf.sim.recorder import Recorder
from olaf.sim.results import JobOutcome, SimResult
from olaf.sim.settling import lead_us
from olaf.sim.summary import summarise
from olaf.sim.synthetic_servers import Deliveries, serve
from olaf.sim.synthetic_workers import Workers, listeners
from olaf.training.results import JobProgress
from olaf_core.experiment import Experiment, Job
from olaf_core.model import ModelShape
from olaf_core.plan import Plan
from olaf_core.status import ServerStatus
from olaf_workers.rules import find_rule

Watch = Callable[[float], None]

_STEP_US = 5_000_000  # Native code hears no Ctrl-C, so it comes up for air.


def synthetic_plan(experiment: Experiment, program: Path | None) -> Plan:
    for job in experiment.jobs:
        find_rule(job.send.rule)
    shapes = [_shape(experiment, job) for job in experiment.jobs]
    offered_bps(experiment, shapes)  # Refuses an experiment without workers.
    return simulated_plan(experiment, shapes, program)


def simulate_synthetic(plan: Plan, *, trace: bool, watch: Watch | None) -> SimResult:
    run = _Run(plan, trace)
    run.send_all(watch or (lambda _: None))
    return run.result()


def _shape(experiment: Experiment, job: Job) -> ModelShape:
    if job.traffic.shards:
        return full_shards(experiment, job.traffic.shards)
    from olaf_workers.learning import model_shape  # It imports Gymnasium.

    return model_shape(job)


class _Run:
    def __init__(self, plan: Plan, trace: bool) -> None:
        self._jobs, self._start_us = plan.jobs, lead_us(plan)
        deaf = [worker for worker, by in listeners(plan).items() if worker != by]
        self._network = network = Network(plan, deaf=deaf)
        self._workers = Workers(network)
        self._offers = Offers(plan, self._workers.nodes, self._start_us)
        self._deliveries = Deliveries(network, self._take)
        self._recorder = self._new_recorder(plan) if trace else None
        self._ledgers = []
        for job, habits in zip(self._jobs, self._workers.habits, strict=True):
            mean_rewards = self._offers.mean_rewards(job.number)
            serve(network, job, mean_rewards)
            self._ledgers.append(Ledger(job, set(mean_rewards), habits, self._start_us))
        network.run(self._start_us)

    def send_all(self, watch: Watch) -> None:
        settings = self._network.plan.experiment.sim
        duration_us = 1000 * (settings.duration or math.inf)
        left = settings.updates
        for batch in self._offers:
            self._workers.offer(batch[:left])
            last_us = int(batch[:left]["time_us"][-1])
            self._run(int(min(last_us, self._start_us + duration_us)))
            left -= len(batch)
            done = max(1 - left / settings.updates, (last_us - self._start_us) / duration_us)
            watch(min(done, 1.0))
            if done >= 1:
                return

    def result(self) -> SimResult:
        self._sample()
        outcomes = [JobOutcome(seconds=self._network.now_us / 1e6)] * len(self._jobs)
        trace = self._recorder.trace() if self._recorder else None
        return summarise(self._network, self._statuses(), outcomes, trace)

    def _new_recorder(self, plan: Plan) -> Recorder:
        settings = plan.experiment.sim
        seconds = settings.updates / self._offers.per_second
        recorder = Recorder(
            self._network, min(1e6 * seconds, 1000 * (settings.duration or math.inf))
        )
        for worker in plan.workers:
            recorder.begin(worker.job, worker.cluster, self._start_us)
        return recorder

    def _run(self, until_us: int) -> None:
        network, recorder = self._network, self._recorder
        while True:
            step_us = max(recorder.due_us - network.now_us, 0) if recorder else _STEP_US
            network.run(min(until_us, network.now_us + step_us))
            if network.now_us == until_us:
                return
            self._sample()

    def _take(self, deliveries: Records) -> None:
        for job, ledger in zip(self._jobs, self._ledgers, strict=True):
            ledger.take(
                deliveries[deliveries["job"] == job.number] if self._jobs[1:] else deliveries
            )
        if self._recorder:
            for row in deliveries[["job", "cluster", "shard", "generated_us", "time_us"]].tolist():
                self._recorder.applied(*row)

    def _statuses(self) -> list[ServerStatus]:
        self._deliveries.flush()
        wiring = self._network.wiring
        servers = [Server(wiring.server(job.number).state) for job in self._jobs]
        return [
            ledger.status(
                self._network.now_us, {"bytes_up": s.bytes_up, "bytes_down": s.bytes_down}
            )
            for ledger, s in zip(self._ledgers, servers, strict=True)
        ]

    def _sample(self) -> None:
        if self._recorder is None:
            return
        self._recorder.sample(
            {
                job.settings.label: JobProgress(
                    **dict(status),
                    target_reward=None,
                    max_steps=job.settings.max_steps,
                    eval_reward=None,
                    reached_target=False,
                    switch=self._network.job_counters(job.number),
                )
                for job, status in zip(self._jobs, self._statuses(), strict=True)
            }
        )
