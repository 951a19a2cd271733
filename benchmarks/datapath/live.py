"""Whole runs of real processes: a switch, its controller, a server, and two clusters of two."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.datapath.checkout import INSIDE, Checkout, Figures, Process, cpu_s, peak_mb, reading
from olaf_controller.counters import CounterReader
from olaf_core.plan import Plan
from olaf_core.program import Program
from olaf_core.server_api import ServerClient

_PERIOD_S_PER_WEIGHT = 2e-7  # Every size offers the same load: 20 million weights a second.
_PATIENCE_S = 120


@dataclass(frozen=True)
class Run:
    plan: Plan
    roles: dict[str, Process]
    workers: list[Process]
    server: ServerClient

    def over(self, seconds: float) -> Figures:
        """How much each total grows in that time, once all workers are under way."""
        deadline_s = time.monotonic() + _PATIENCE_S
        while any(reading(worker).get("updates", 0) < 2 for worker in self.workers):
            if time.monotonic() > deadline_s:
                raise SystemExit("the workers did not get going")
            time.sleep(0.5)
        before = self._totals()
        time.sleep(seconds)
        return {name: total - before.get(name, 0) for name, total in self._totals().items()}

    def _totals(self) -> Figures:
        totals = {f"{name}_s": cpu_s(process) for name, process in self.roles.items()}
        for worker in self.workers:
            totals |= {name: totals.get(name, 0) + v for name, v in reading(worker).items()}
        status = self.server.status()
        return totals | status.counts | {"versions": status.version, "wall_s": time.monotonic()}


@contextmanager
def running(checkout: Checkout, case: object, command: str, *options: object) -> Iterator[Run]:
    with TemporaryDirectory() as folder, ExitStack() as stack:
        checkout.answer("lay_out", folder, case)
        path = Path(folder) / "plan.json"
        plan = Plan.load(path)
        roles = {
            role: stack.enter_context(checkout.running("-m", "olaf", "role", role, path))
            for role in ("switch", "server", "controller")
        }
        workers = [
            stack.enter_context(checkout.running(INSIDE, command, path, worker.number, *options))
            for worker in plan.workers
        ]
        server = stack.enter_context(closing(ServerClient(plan.jobs[0].site.grpc)))
        yield Run(plan, roles, workers, server)


def share(checkout: Checkout, env: str, seconds: float) -> Figures:
    with running(checkout, env, "learner") as run:
        grown = run.over(seconds)
    learning_s = grown["learning_ns"] / 1e9
    return {
        "share_outside_learner": 1 - learning_s / grown["cpu_s"],
        "learner_us": 1e6 * learning_s / grown["updates"],
        "outside_us": 1e6 * (grown["cpu_s"] - learning_s) / grown["updates"],
        **{f"{role}_us": 1e6 * grown[f"{role}_s"] / grown["updates"] for role in run.roles},
        "updates_per_s": grown["updates"] / grown["wall_s"],
        "versions_per_s": grown["versions"] / grown["wall_s"],
    }


def size(checkout: Checkout, parameters: int, seconds: float) -> Figures:
    period_s = parameters * _PERIOD_S_PER_WEIGHT
    with running(checkout, parameters, "synthetic", period_s) as run:
        grown = run.over(max(seconds, 4 * period_s))
        with closing(CounterReader(run.plan.sites.switches["s1"].grpc, Program.at(None))) as switch:
            queue = switch.by_job()[1]
        peaks = {name: peak_mb(p) for name, p in (run.roles | {"worker": run.workers[0]}).items()}
    return {
        "worker_ms": 1e3 * grown["cpu_s"] / grown["updates"],
        **{f"{role}_ms": 1e3 * grown[f"{role}_s"] / grown["updates"] for role in run.roles},
        **{f"{role}_mb": peak for role, peak in peaks.items()},
        "updates_per_s": grown["updates"] / grown["wall_s"],
        "versions_per_s": grown["versions"] / grown["wall_s"],
        **{name: queue[name] / queue["received"] for name in ("merged", "replaced", "dropped")},
        "stale": grown.get("stale", 0) / max(grown["applied"], 1),
        "repaired_shards": grown.get("repaired_shards", 0),
    }
