"""How fast the experience buffer takes trajectories, what it costs, and whether its memory is flat.

python benchmarks/buffer.py rate [--servers memory redis-server valkey-server] [--seconds 2]
python benchmarks/buffer.py cost
python benchmarks/buffer.py memory [--capacity 1000000]

The buffer, a generator and a worker are three processes on loopback. The generator puts the same
arrays again and again, so nothing but the buffer is measured. Linux only.
"""

import argparse
import itertools
import multiprocessing
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import numpy as np

from olaf_core.clock import now_us
from olaf_core.experiment.files import validate
from olaf_core.model import ModelShape
from olaf_core.plan import JobPlan, loopback_sites, make_plan
from olaf_workers.experience import BufferUnreachableError, Bundle, open_buffer
from olaf_workers.experience.role import run_buffer

STEPS, WIDTH = 16, 4
PROCESSES = multiprocessing.get_context("spawn")


def bundle_of(trajectories: int) -> Bundle:
    """With the arrays that a generator has for each step of CartPole."""
    rng, shape = np.random.default_rng(0), (STEPS, trajectories)
    arrays: dict[str, Any] = {
        name: rng.random(shape, np.float32)
        for name in ("actions", "log_probabilities", "rewards", "discounted_returns")
    }
    arrays["observations"] = rng.random((STEPS + 1, trajectories, WIDTH), np.float32)
    arrays["ended"] = np.zeros(shape, np.bool_)
    counts = {"trajectories": trajectories, "steps": STEPS * trajectories}
    return Bundle(arrays=arrays, version=1, server_epoch=1, ended_us=now_us(), **counts)


def serve(job: JobPlan) -> None:
    run_buffer(job, Event())


@contextmanager
def buffer_server(server: str, **settings: object) -> Iterator[tuple[JobPlan, int]]:
    """Its job, and the id of its process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    if server != "memory":
        settings["url"] = f"redis://127.0.0.1:{port}"
    table = {"env": "CartPole-v1", "generators": 1, "clusters": 1, "workers": 1, "buffer": settings}
    experiment = validate({"jobs": [table]}, "the benchmark")
    sites = loopback_sites(experiment, itertools.repeat(port))
    [job] = make_plan(experiment, [ModelShape(2000, WIDTH)], sites).jobs
    with ExitStack() as stack:
        process: Any
        if server == "memory":
            (process := PROCESSES.Process(target=serve, args=[job])).start()
        else:
            command = [server, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
            folder = stack.enter_context(TemporaryDirectory())
            process = stack.enter_context(
                subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
            )
        stack.callback(process.kill)
        await_answer(job)
        yield job, process.pid


def await_answer(job: JobPlan) -> None:
    with open_buffer(job) as buffer:
        for _ in range(600):
            with suppress(BufferUnreachableError):
                buffer.backlog()
                return
            time.sleep(0.1)
    raise SystemExit("the buffer did not start")


def cpu_s(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # Linux's clock of all that process's threads.


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) * 1024 / 1e6


def learn(job: JobPlan, steps: int, ready: Connection) -> None:
    with open_buffer(job) as buffer:
        ready.send(buffer.backlog())
        while True:
            buffer.acknowledge(buffer.take(steps, version=1, server_epoch=1, timeout_s=1))


def flow(server: str, trajectories: int, seconds: float) -> tuple[float, int, list[float]]:
    """Trajectories acknowledged per second, bytes per bundle, and each role's CPU per bundle."""
    bundle, never = bundle_of(trajectories), Event()
    ahead = 4 * bundle.steps / 4096  # Four bundles may wait, and the worker takes one at a time.
    with buffer_server(server, ahead=ahead) as (job, pid), open_buffer(job) as buffer:
        ours, theirs = PROCESSES.Pipe()
        worker = PROCESSES.Process(target=learn, args=[job, bundle.steps, theirs], daemon=True)
        worker.start()
        ours.recv()
        pids = [multiprocessing.current_process().pid or 0, pid, worker.pid or 0]
        before, began = [cpu_s(each) for each in pids], time.monotonic()
        while time.monotonic() < began + seconds:
            buffer.put(bundle, never)
        backlog, took_s = buffer.backlog(), time.monotonic() - began
        used_s = [cpu_s(each) - start for each, start in zip(pids, before, strict=True)]
        worker.kill()
    if backlog.received != backlog.acknowledged + backlog.held + backlog.trajectories:
        raise SystemExit(f"trajectories were evicted: {backlog}")
    bundles = backlog.acknowledged / trajectories
    return backlog.acknowledged / took_s, len(bundle.encode()), [s / bundles for s in used_s]


def rate(server: str, options: argparse.Namespace) -> None:
    for trajectories in (64, 256, 1024):
        per_s, size, _ = flow(server, trajectories, options.seconds)
        print(f"{server}: bundles of {trajectories} ({size / 1e3:.0f} kB): {per_s:,.0f} per second")


def cost(server: str, options: argparse.Namespace) -> None:
    """A line through a small and a large bundle."""
    _, small, cheap_s = flow(server, 4, options.seconds)
    _, large, dear_s = flow(server, 2048, options.seconds)
    for role, cheap, dear in zip(("put", "buffer", "take"), cheap_s, dear_s, strict=True):
        per_byte = (dear - cheap) / (large - small)
        per_bundle = cheap - small * per_byte
        print(f"{server}: {role}: {per_bundle * 1e6:.0f} us each, {per_byte * 1e9:.1f} ns a byte")


def memory(server: str, options: argparse.Namespace) -> None:
    """Nobody takes, and the generator ignores back-pressure."""
    bundle, at_once, sizes_mb = bundle_of(1000), Event(), []
    at_once.set()
    limits = {"capacity": options.capacity, "max_age": "60min"}
    with buffer_server(server, **limits) as (job, pid), open_buffer(job) as buffer:
        for _ in range(10):
            for _ in range(options.capacity // bundle.trajectories):
                buffer.put(bundle, at_once)
            sizes_mb.append(resident_mb(pid))
        print(f"{server}: MB after each capacity's worth:", *(f"{mb:.0f}" for mb in sizes_mb))
        print(f"  {buffer.backlog()}")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (rate, cost, memory)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--servers", nargs="+", default=["memory", "redis-server", "valkey-server"])
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--capacity", type=int, default=1_000_000)
    arguments = parser.parse_args()
    for name in arguments.servers:
        measures[arguments.measure](name, arguments)
