"""Gathers a live run's progress from its servers, its switches and its judges."""

import time
from contextlib import ExitStack, closing, suppress

from olaf.stored.run_folder import RunFolder
from olaf.training.counter_relay import RelayedCounters
from olaf.training.judge import Judge
from olaf.training.reports import ReportedRewards
from olaf.training.results import JobProgress, Progress
from olaf.training.running_totals import RunningTotals
from olaf_controller.counters import CounterReader, total_of, with_sums
from olaf_controller.plan_file import PlanFile
from olaf_core.plan import Plan
from olaf_core.program import Program
from olaf_core.server_api import ServerClient
from olaf_core.status import ServerStatus
from olaf_core.teeth import LastTeeth

_ASK_EVERY_S = 0.1


class Watch:
    def __init__(self, plan: Plan, folder: RunFolder, started_s: float, stack: ExitStack) -> None:
        self._jobs = plan.jobs
        self._plan_file = PlanFile(folder.plan)  # `olaf ctl` may change the capacity.
        self._started_s = started_s
        self._servers = [
            stack.enter_context(closing(ServerClient(j.site.grpc))) for j in self._jobs
        ]
        self._switches: dict[str, RelayedCounters | CounterReader] = {
            name: RelayedCounters(self._servers[0], name)
            if plan.sites.relays_counters
            else stack.enter_context(closing(CounterReader(site.grpc, Program.at(plan.program))))
            for name, site in plan.sites.switches.items()
        }
        self._totals = {name: RunningTotals() for name in self._switches}
        self._ask_at_s = 0.0
        self._final: dict[str, ServerStatus] = {}
        self.judges: dict[str, Judge | ReportedRewards] = {}
        for job, server in zip(plan.experiment.jobs, self._servers, strict=True):
            judge = (
                ReportedRewards(job, server)
                if job.algorithm == "own"
                else Judge(job, server, folder.best_checkpoint(job), plan.experiment.seed)
            )
            self.judges[job.label] = stack.enter_context(closing(judge))
            judge.start()

    def is_any_job_done(self) -> bool:
        """Unlike `progress`, it asks no switch, and the servers only now and then."""
        if asks := time.monotonic() >= self._ask_at_s:
            self._ask_at_s = time.monotonic() + _ASK_EVERY_S
        return any(
            self.judges[job.settings.label].reached_target
            or (asks and server.status().env_steps >= job.settings.max_steps)
            for job, server in zip(self._jobs, self._servers, strict=True)
            if job.settings.label not in self._final
        )

    def finish(self, label: str, progress: Progress) -> None:
        """Ends a job with the figures of `progress`. Its server tells workers that are not ours."""
        self._final[label] = progress.jobs[label]
        self.judges[label].conclude()
        with suppress(ConnectionError):
            self._servers[list(self.judges).index(label)].finish()

    def teeth(self, done_s: dict[str, float]) -> LastTeeth:
        """In the run's seconds. `done_s` has the time at which each job was done, if it was."""
        now_s = time.monotonic() - self._started_s
        each = (teeth for server in self._servers for teeth in server.teeth())
        return LastTeeth(teeth=tuple(one.shifted(done_s.get(one.job, now_s)) for one in each))

    def progress(self) -> Progress:
        """Raises ConnectionError while a server or a switch does not answer."""
        counters = {
            name: self._totals[name].including(switch.by_job())
            for name, switch in self._switches.items()
        }
        at_root = next(iter(counters.values()))
        jobs = {}
        for job, server in zip(self._jobs, self._servers, strict=True):
            label, judge = job.settings.label, self.judges[job.settings.label]
            status = self._final.get(label) or server.status()
            jobs[label] = JobProgress(
                **{name: getattr(status, name) for name in ServerStatus.model_fields},
                target_reward=job.settings.target_reward,
                max_steps=job.settings.max_steps,
                eval_reward=judge.latest_reward,
                reached_target=judge.reached_target,
                switch=with_sums(at_root[job.number]),
            )
        return Progress(
            jobs=jobs,
            switches={name: total_of(by_job) for name, by_job in counters.items()},
            capacity=self._plan_file.current().capacity,
            seconds=time.monotonic() - self._started_s,
        )
