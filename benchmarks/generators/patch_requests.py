"""What a generator's request for a patch costs the server, gRPC included."""

import itertools
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from statistics import fmean
from threading import Lock

import numpy as np

from benchmarks.generators.live import SPAWN
from olaf.launch.ports import free_ports
from olaf_core.checkpoint import Checkpoint
from olaf_core.experiment import Experiment
from olaf_core.plan import loopback_sites, make_plan
from olaf_core.server_api import ServerClient
from olaf_ps.server import ParameterServer
from olaf_ps.service import Service, serving
from olaf_workers.learning import initial_model

STEP = 1e-3
"""Each version moves every weight by about the server's default rate."""


def _serve(job, model, pipe):
    """Answers each message with a new version, the hash of the one before, and its CPU time."""
    server, rng = ParameterServer(job, Checkpoint.initial(model), 1), np.random.default_rng(0)
    history = server.trainer.history
    with serving(Service(server, Lock()), job.site.grpc):
        while True:
            pipe.recv()
            spent_s, base = time.process_time(), history.newest
            change = rng.normal(0, STEP, len(model.weights)).astype(np.float32)
            model = replace(model, weights=model.weights + change)
            history.add(model.view(), base.shard_steps)
            pipe.send((spent_s, base.hash, time.process_time()))


def measure(experiment: Experiment, versions: int, repeats: int = 10) -> dict[str, float]:
    """The first request for a patch, and further ones for the same, which the server has kept."""
    model = initial_model(experiment.jobs[0], 0)
    with ExitStack() as stack:
        sites = loopback_sites(experiment, free_ports(stack))
        [job] = make_plan(experiment, [model.shape], sites).jobs
        ours, theirs = SPAWN.Pipe()
        process = SPAWN.Process(target=_serve, args=(job, model, theirs))
        process.start()
        stack.callback(process.kill)
        client, sizes = stack.enter_context(closing(ServerClient(job.site.grpc))), []

        def cost_us(requests):
            marks = []
            for _ in range(versions + 2):
                ours.send(None)
                marks.append(ours.recv())
                sizes.extend(len(client.catch_up(marks[-1][1]).patch) for _ in range(requests))
            return 1e6 * fmean(later[0] - now[2] for now, later in itertools.pairwise(marks[1:]))

        idle_us, first_us, all_us = cost_us(0), cost_us(1), cost_us(1 + repeats)
    return {
        "weights": model.shape.parameters,
        "patch_bytes": fmean(sizes),
        "first_request_us": first_us - idle_us,
        "further_request_us": (all_us - first_us) / repeats,
    }
