"""What runs inside a checkout, so it uses only what every release has.

Each command answers a line on its input with a line of JSON.
"""

import json
import os
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from threading import Event, Thread
from typing import Any

import numpy as np

from olaf_core.checkpoint import Checkpoint
from olaf_core.experiment.files import validate
from olaf_core.model import Model, ModelShape
from olaf_core.plan import Plan, loopback_sites, make_plan
from olaf_core.wire import Kind
from olaf_core.wire.layouts import JOIN, REPORT

figures: Counter[str] = Counter()


def lay_out(folder: str, case: str) -> None:
    """A run of a tuned env, or of a model of so many weights and no env."""
    from olaf.experiments.configuration import configure
    from olaf.launch.ports import free_ports
    from olaf.stored.run_folder import RunFolder
    from olaf_workers.learning import initial_model

    if case.isdigit():
        experiment, model = validate({}, "the benchmark"), _model_of(ModelShape(int(case)))
    else:
        experiment = configure(env=case)
        model = initial_model(experiment.jobs[0], 0)
    with ExitStack() as stack:
        plan = make_plan(experiment, [model.shape], loopback_sites(experiment, free_ports(stack)))
    run = RunFolder(Path(folder))
    plan.save(run.plan)
    Checkpoint.initial(model).save(run.last_checkpoint(experiment.jobs[0]))


def learner(plan_path: str, number: str) -> None:
    """The real worker, with a stopwatch around its learner."""
    from olaf_workers.learning.learner import PpoLearner
    from olaf_workers.role import run_worker

    learn = PpoLearner.learn

    def timed(*arguments: Any) -> Any:
        began_s = time.thread_time()
        lesson = learn(*arguments)
        figures.update(updates=1, learning_ns=round(1e9 * (time.thread_time() - began_s)))
        return lesson

    PpoLearner.learn = timed  # type: ignore[method-assign,assignment]
    plan = Plan.load(Path(plan_path))
    os.nice(5)  # Workers give way to the other roles, as in a real run.
    run_worker(plan, plan.worker(None, int(number)), Event())


def synthetic(plan_path: str, number: str, period_s: str) -> None:
    """Takes the newest model and offers a random gradient, once in each period."""
    from olaf_workers.client import Client

    plan, rng = Plan.load(Path(plan_path)), np.random.default_rng(int(number))
    size = plan.shapes[0].parameters
    noise = rng.standard_normal(size + 1000, np.float32)
    noise *= 0.01
    os.nice(5)
    with Client(plan, plan.worker(None, int(number))) as client:
        while client.wait_for_model(Event()):
            began_s = time.monotonic()
            client.model()
            client.send(noise[rng.integers(1000) :][:size])
            figures.update(updates=1)
            time.sleep(max(began_s + float(period_s) - time.monotonic(), 0))


def costs() -> None:
    """The server's CPU in virtual time, with no socket."""
    _cost_of_versions()
    _cost_of_reports(1000)


def _cost_of_versions() -> None:
    from random import Random

    from olaf_workers.sender import Sender, Update

    server, job = _server_of(ModelShape(100_000))
    sender, rng, spent_s = Sender(job, Random(0)), np.random.default_rng(0), 0.0
    header = {"job": 1, "cluster": 1, "server_epoch": 1, "epoch": 1}
    for version in range(100):
        now_us, values = 100_000 * (version + 1), 0.01 * rng.standard_normal(100_000, np.float32)
        update = Update(values, version, now_us, None, plain=True)
        sender.offer(update, np.full(job.sharding.shards, -12), header, now_us)
        for segment in sender.due(10**12):
            server.receive(segment, now_us)
        began_s = time.thread_time()
        for later_us in range(0, 10_000, 1000):
            server.poll(now_us + later_us)
        spent_s += time.thread_time() - began_s
    _note(ns_per_published_byte=1e9 * spent_s / server.counts["patch_bytes"])
    _note(published_bytes_per_weight=server.counts["patch_bytes"] / 100 / 100_000)


def _cost_of_reports(workers: int) -> None:
    """Two seconds of reports, from each worker every 100 ms, in 10 clusters."""
    server, _ = _server_of(ModelShape(10_000, 9), clusters=10, workers=workers // 10)
    headers = [{"job": 1, "cluster": 1 + n % 10, "worker": 1 + n} for n in range(workers)]
    for header in headers:
        server.receive(JOIN.pack(kind=Kind.JOIN, epoch=1, udp_port=header["worker"], **header), 0)
    common = {"kind": Kind.REPORT, "epoch": 1, "server_epoch": 1, "samples": 1, "reward": 1}
    means = np.ones(18, ">f8").tobytes()
    reports = [REPORT.pack(seq=n, **common, **each) + means for n in range(21) for each in headers]
    began_s = 0.0
    for index, report in enumerate(reports):
        began_s = time.thread_time() if index == workers else began_s
        server.receive(report, index * 100_000 // workers)
        if index % (workers // 10) == 0:
            server.roster.moments()  # As for a version every 10 ms.
    _note(us_per_report=1e6 * (time.thread_time() - began_s) / (len(reports) - workers))


def _server_of(shape: ModelShape, **job: int) -> Any:
    from olaf_ps.server import ParameterServer

    experiment = validate({"jobs": [job]}, "the benchmark")
    plan = make_plan(experiment, [shape], loopback_sites(experiment, iter(range(20000, 30000))))
    return ParameterServer(plan.jobs[0], Checkpoint.initial(_model_of(shape)), 1), plan.jobs[0]


def _model_of(shape: ModelShape) -> Model:
    weights = 0.1 * np.random.default_rng(0).standard_normal(shape.parameters, np.float32)
    return Model(weights, *np.ones((2, shape.statistics), np.float32))


def _note(**values: Any) -> None:
    figures.update(values)


def _answer() -> None:
    for _ in sys.stdin:
        print(json.dumps(dict(figures) | {"cpu_s": time.process_time()}), flush=True)


if __name__ == "__main__":
    command = globals()[sys.argv[1]]
    if command in (learner, synthetic):
        Thread(target=_answer, daemon=True).start()
    command(*sys.argv[2:])
    _answer()
