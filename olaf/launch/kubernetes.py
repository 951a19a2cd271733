"""Writes the plan in a pod of the Helm chart, whose init containers run this module.

A pod's address changes when it is replaced, and a Service's does not, so the plan names Services.
Every pod works out the same plan for itself, and so none waits for another.
"""

import argparse
import hashlib
import json
import socket
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from olaf.experiments.configuration import layered
from olaf.experiments.preparation import prepare
from olaf.launch.addresses import two_sites
from olaf.launch.by_hand import ByHand
from olaf.stored.run_folder import RunFolder
from olaf.training.layout import Layout
from olaf_core.errors import InputError, RunError
from olaf_core.experiment import Experiment
from olaf_core.experiment.topology import ROOT
from olaf_core.plan import make_plan, needs_buffer_role, planned_workers
from olaf_core.sites import ServerSite, Sites

_BUFFER_PORT = 7440
_ANYWHERE = "0.0.0.0"
_LOOKUPS = 30


def pod_sites(experiment: Experiment, release: str, pod: str) -> Sites:
    """Only the switch's own pod sees anything else: it cannot bind its Service's address."""
    server, switch = _fixed_ips(release)
    sites = two_sites(experiment, server=server, switch=switch, listen=_ANYWHERE)
    root = sites.switches[ROOT]
    if pod == "switch":
        root = root.model_copy(update={"access": root.access.model_copy(update={"ip": _ANYWHERE})})
    servers = tuple(
        _with_buffer(site, f"{release}-j{number}-buffer") if needs_buffer_role(job) else site
        for number, (job, site) in enumerate(zip(experiment.jobs, sites.servers, strict=True), 1)
    )
    return sites.model_copy(update={"switches": {ROOT: root}, "servers": servers})


def run_id_of(charted_id: str, release: str) -> str:
    """The chart gives a second install the same id, but the cluster gives it new Services."""
    return hashlib.sha256(" ".join([charted_id, *_fixed_ips(release)]).encode()).hexdigest()[:16]


def check_reading(experiment: Experiment, charted: list[dict[str, Any]]) -> None:
    """The chart reads the file without our schema, and must have counted the same pods."""
    workers = planned_workers(experiment)
    jobs = [
        {
            "buffer": needs_buffer_role(job),
            "generators": job.generators,
            "label": job.label,
            "workers": sum(worker.job == number for worker in workers),
        }
        for number, job in enumerate(experiment.jobs, 1)
    ]
    if jobs != charted:
        raise InputError(
            f"the experiment has {json.dumps(jobs)}, but the chart read {json.dumps(charted)}; "
            "give each job's env, clusters, workers and generators, with keys in lower case"
        )


def write_plan(
    experiment: Experiment, folder: RunFolder, sites: Sites, run_id: str, pod: str
) -> None:
    """The server's folder is the run's, which goes on from its checkpoints if it has any."""
    experiment, models = prepare(experiment)
    is_old = folder.config.is_file()
    if pod == "server" and not (is_old and folder.experiment() == experiment):
        with ExitStack() as stack:
            Layout(folder.path, resume=is_old).write(experiment, models, ByHand(sites), stack)
    folder.path.mkdir(exist_ok=True)
    make_plan(experiment, [model.shape for model in models], sites, run_id=run_id).save(folder.plan)


def _with_buffer(site: ServerSite, service: str) -> ServerSite:
    buffer = {"buffer": f"{_service_ip(service)}:{_BUFFER_PORT}", "buffer_listen_ip": _ANYWHERE}
    return site.model_copy(update=buffer)


def _fixed_ips(release: str) -> list[str]:
    return [_service_ip(f"{release}-{name}") for name in ("server", "switch")]


def _service_ip(name: str) -> str:
    """The cluster's DNS may not know a new Service yet."""
    for _ in range(_LOOKUPS):
        try:
            return socket.gethostbyname(name)
        except OSError:
            time.sleep(1)
    raise RunError(
        f"the Service {name} has no IPv4 address; does this pod reach the cluster's DNS?"
    )


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("experiment", "out", "release", "pod", "run-id", "jobs"):
        parser.add_argument(f"--{name}", required=True)
    given = parser.parse_args(arguments)
    experiment = layered(Path(given.experiment), {})
    check_reading(experiment, json.loads(given.jobs))
    sites = pod_sites(experiment, given.release, given.pod)
    run_id = run_id_of(given.run_id, given.release)
    write_plan(experiment, RunFolder(Path(given.out)), sites, run_id, given.pod)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (InputError, RunError) as error:
        sys.exit(f"olaf: {error}")
