"""Roles that somebody else starts, by hand or with compose, and that we reach only by network."""

import logging
import shlex
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from olaf_core.experiment import Experiment
from olaf_core.plan import JobPlan, Plan, needs_buffer_role
from olaf_core.server_api import ServerClient, ServerUnreachableError
from olaf_core.sites import Sites

_ASK_EVERY_S = 2.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ByHand:
    """A launcher that knows the sites and starts nothing."""

    given: Sites

    def sites(self, experiment: Experiment, stack: ExitStack) -> Sites:
        return self.given


def commands(plan: Plan, plan_path: Path) -> Iterator[str]:
    """A shell line for each kind of role, with a comment that says where, or how many."""

    def line(role: str, options: list[str], comment: str) -> str:
        return f"{shlex.join(['olaf', 'role', role, str(plan_path), *options])}  # {comment}"

    for name, site in plan.sites.switches.items():
        yield line("switch", ["--name", name], f"at {site.access.ip}")
    yield line("controller", [], "where it reaches the switches")
    for job in plan.jobs:
        named = ["--job", job.settings.label] if len(plan.jobs) > 1 else []
        for role, options, comment in _roles_of(plan, job):
            yield line(role, [*named, *options], comment)
    yield line("judge", [], "beside the server")


def _roles_of(plan: Plan, job: JobPlan) -> Iterator[tuple[str, list[str], str]]:
    yield "server", [], f"at {job.site.address.ip}"
    if needs_buffer_role(job.settings):
        yield "buffer", [], f"at {job.site.buffer}"
    if generators := job.settings.generators:
        url = job.settings.buffer.url
        yield "generator", [], f"{generators} of these" + (f", once {url} is up" if url else "")
    sizes = Counter(worker.cluster for worker in plan.workers if worker.job == job.number)
    for cluster, size in sizes.items():
        yield "worker", ["--cluster", str(cluster)], f"{size} of these"


class RemoteRoles:
    """Stands where a run's own processes would. A role that is gone may come back, so it waits."""

    def __init__(self, plan: Plan, stack: ExitStack) -> None:
        self._servers = [
            stack.enter_context(closing(ServerClient(site.grpc))) for site in plan.sites.servers
        ]
        self._relays_counters = plan.sites.relays_counters
        self._ask_at_s = 0.0
        self._missing: str | None = None

    def check(self) -> None:
        if time.monotonic() < self._ask_at_s:
            return
        missing = self._what_is_missing()
        if missing and missing != self._missing:
            log.warning("waiting: %s", missing)
        self._missing, self._ask_at_s = missing, time.monotonic() + _ASK_EVERY_S

    def stop_workers(self, job: int) -> None:
        """They stop by themselves, when their server says that the job is done."""

    def _what_is_missing(self) -> str | None:
        try:
            rosters = [server.roster() for server in self._servers]
            if self._relays_counters and not self._servers[0].switch_counters():
                return "no controller has reported a switch; are both up, and is TCP let through?"
        except ServerUnreachableError as error:
            return str(error)
        return None if all(rosters) else "no worker has joined; is one up, and is UDP let through?"


def as_seen_by_servers(plan: Plan) -> Plan:
    """A server that binds another address than its public one may not reach the public one."""
    servers = []
    for site in plan.sites.servers:
        host, _, port = site.grpc.rpartition(":")
        host = "127.0.0.1" if site.listen_ip == "0.0.0.0" else site.listen_ip or host
        servers.append(site.model_copy(update={"grpc": f"{host}:{port}"}))
    sites = plan.sites.model_copy(update={"servers": tuple(servers)})
    return plan.model_copy(update={"sites": sites})
