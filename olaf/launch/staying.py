"""For schedulers that start again whatever ends: a role whose job is done stays, and idles."""

from collections.abc import Iterable
from contextlib import closing, suppress
from threading import Event

from pydantic import ValidationError

from olaf.stored.run_folder import RunFolder
from olaf.training.results import Summary
from olaf_core import health
from olaf_core.plan import Plan
from olaf_core.server_api import ServerClient
from olaf_core.sites import ServerSite

_REMIND_EVERY_S = 1.0


def idle(stop: Event, servers: Iterable[ServerSite] = ()) -> None:
    """Reminds the servers that their jobs are done, which one that restarts has forgotten."""
    with health.ready_if(lambda: True, ""):
        while not stop.is_set():
            for site in servers:
                with suppress(ConnectionError), closing(ServerClient(site.grpc)) as server:
                    server.finish()
            stop.wait(_REMIND_EVERY_S)


def final_summary(plan: Plan, folder: RunFolder) -> Summary | None:
    """The folder's summary, unless its run was cut short or the plan now asks for more."""
    try:
        summary = Summary.model_validate_json(folder.summary.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    for job in plan.experiment.jobs:
        past = summary.jobs.get(job.label)
        if past is None or past.eval_reward is None:
            return None
        has_reached = past.reached_target and past.target_reward == job.target_reward
        if not has_reached and past.env_steps < job.max_steps:
            return None
    return summary
