"""A whole run, every role a process, with what its workers and generators record for a while."""

import logging
import multiprocessing
import os
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack
from statistics import fmean, median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.generators.usage import cpu_s, resident_mb
from olaf.experiments.preparation import prepare
from olaf.launch.launcher import LocalLauncher
from olaf.training.layout import Layout
from olaf_core import metrics
from olaf_core.experiment import Experiment
from olaf_workers.generating.role import run_generator
from olaf_workers.role import run_worker

SPAWN = multiprocessing.get_context("spawn")
WARM_UP_S = 2


class Log:
    """A recorder for `olaf_core.metrics` that keeps every value, with its time."""

    def __init__(self, working):
        self.values = defaultdict(list)
        self._working = working

    def lesson(self, samples, loss, busy_s):
        self._note(samples=[samples], busy_s=[busy_s])
        self._working.set()

    def batch(self, ages_s, lags):
        self._note(ages_s=list(ages_s), lags=list(lags))

    def generated(self, steps, trajectories):
        self._working.set()

    def model(self, version, patch_bytes):
        self._note(patch_bytes=[patch_bytes])

    def _note(self, **values):
        for name, some in values.items():
            self.values[name].append((time.monotonic(), some))


def _recorded(role, arguments, working, stop, logs):
    logging.disable(logging.WARNING)  # Of peers that are still starting.
    os.nice(5)  # These give way to the other roles, as in a real run.
    log = Log(working)
    with metrics.recording(log):
        role(*arguments, stop)
    logs.put(dict(log.values))


def measure(experiment: Experiment, seconds: float) -> dict[str, float]:
    """Nothing is evaluated, so the run never ends by itself."""
    stop, logs = SPAWN.Event(), SPAWN.Queue()
    with ExitStack() as stack:
        out = stack.enter_context(TemporaryDirectory())
        plan, folder = Layout(f"{out}/run").write(*prepare(experiment), LocalLauncher(), stack)
        pids = _start_services(plan, folder, stack)
        recorded = _start_recorded(plan, pids, stop, logs, stack)
        time.sleep(WARM_UP_S)
        began_s, before = time.monotonic(), {kind: sum(map(cpu_s, pids[kind])) for kind in pids}
        time.sleep(seconds)
        ended_s, after = time.monotonic(), {kind: sum(map(cpu_s, pids[kind])) for kind in pids}
        megabytes = {f"{kind}_mb": fmean(map(resident_mb, pids[kind])) for kind in pids}
        stop.set()
        values = _between(began_s, ended_s, [logs.get(timeout=60) for _ in range(recorded)])
    samples, seconds = sum(values["samples"]), ended_s - began_s
    return {
        "samples_per_s": samples / seconds,
        "batch_steps": fmean(values["samples"]),
        "median_age_ms": 1e3 * median(values["ages_s"]),
        "p99_age_ms": 1e3 * np.percentile(values["ages_s"], 99),
        "median_lag": median(values["lags"]),
        "busy_share": sum(values["busy_s"]) / seconds / len(plan.workers),
        "fetches_per_s": len(values["patch_bytes"]) / seconds / len(pids["generator"]),
        **{f"{kind}_us_per_sample": 1e6 * (after[kind] - before[kind]) / samples for kind in pids},
        **megabytes,
    }


def _start_services(plan, folder, stack):
    pids = defaultdict(list)
    for role in LocalLauncher().roles(plan, folder.plan):
        if role.kind not in ("worker", "generator"):
            process = subprocess.Popen(role.command, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            pids[role.kind].append(process.pid)
    return pids


def _start_recorded(plan, pids, stop, logs, stack):
    """Returns their number, once all are at work."""
    [job], started = plan.jobs, []
    roles = [("worker", run_worker, (plan, worker)) for worker in plan.workers]
    numbers = range(1, job.settings.generators + 1)
    roles += [("generator", run_generator, (plan, job, number)) for number in numbers]
    for kind, role, arguments in roles:
        working = SPAWN.Event()
        process = SPAWN.Process(target=_recorded, args=(role, arguments, working, stop, logs))
        process.start()
        stack.callback(process.kill)
        pids[kind].append(process.pid)
        started.append((process, working))
    for process, working in started:
        while not working.wait(1):
            if not process.is_alive():
                raise SystemExit("a role has ended early")
    return len(started)


def _between(began_s, ended_s, logs):
    values = defaultdict(list)
    for log in logs:
        for name, entries in log.items():
            values[name] += [v for at_s, some in entries if began_s <= at_s < ended_s for v in some]
    return values
