"""What each role reports, and what makes it alive and ready."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from prometheus_client.core import Metric

from olaf.launch.by_hand import as_seen_by_servers
from olaf.monitoring.endpoint import parse_address, role_registry, serving
from olaf.monitoring.families import OnScrape, merged
from olaf.monitoring.learning import Learning
from olaf.monitoring.sampling import Sampled
from olaf.monitoring.server import ServerFigures
from olaf.monitoring.targets import announcing
from olaf_core import health, metrics
from olaf_core.plan import JobPlan, Plan
from olaf_core.program import Program
from olaf_core.server_api import ServerClient
from olaf_core.sites import NO_MAC

Collect = Callable[[], Iterable[Metric]]


@contextmanager
def endpoint(address: str, role: str, collect: Collect, run: Path, name: str) -> Iterator[None]:
    """A port that the kernel chose is announced in the run's folder."""
    registry = role_registry(role)
    registry.register(OnScrape(lambda: merged(collect())))
    with serving(address, registry) as (host, port), ExitStack() as stack:
        if parse_address(address)[1] == 0:
            stack.enter_context(announcing(run, name, f"{_reachable(host)}:{port}"))
        yield


def watch_worker(plan: Plan, job: str, stack: ExitStack) -> Collect:
    stack.enter_context(metrics.recording(learning := Learning(job)))
    return learning.of_worker


def watch_generator(plan: Plan, job: str, stack: ExitStack) -> Collect:
    stack.enter_context(metrics.recording(learning := Learning(job)))
    return learning.of_generator


def watch_server(plan: Plan, label: str, stack: ExitStack) -> Collect:
    job = as_seen_by_servers(plan).job(label)
    client = stack.enter_context(closing(ServerClient(job.site.grpc)))
    figures = ServerFigures(job, client.status)
    _must_answer(figures.status, "the server", stack)
    stack.enter_context(health.alive_if(figures.keeps_sending, "the packet loop is stuck"))
    if not (job.settings.generators and job.settings.buffer.url):
        return figures.collect
    _, of_redis = _backlog(job, stack)  # No role of ours runs Redis, so the server speaks for it.
    return lambda: [*figures.collect(), *of_redis()]


def watch_buffer(plan: Plan, label: str, stack: ExitStack) -> Collect:
    """It asks itself directly, since it may not reach the address that others use."""
    job = plan.job(label)
    if job.site.buffer and (bound := job.site.buffer_listen_ip):
        own = f"{_reachable(bound)}:{job.site.buffer.rpartition(':')[2]}"
        job = replace(job, site=job.site.model_copy(update={"buffer": own}))
    backlog, collect = _backlog(job, stack)
    _must_answer(backlog, "the buffer", stack)
    return collect


def watch_switch(plan: Plan, name: str, stack: ExitStack) -> Collect:
    from olaf.monitoring.switch import switch_families

    plan.uplink(name)  # Refuses a name that the plan lacks.
    counters = _counters(plan, name, stack)
    stack.enter_context(health.alive_if(counters.still_answers, "the switch is stuck"))
    stack.enter_context(health.ready_if(counters.answers, "no controller has loaded the program"))
    return lambda: switch_families(plan, name, found) if (found := counters.get()) else ()


def watch_controller(plan: Plan, _: str, stack: ExitStack) -> Collect:
    """It speaks for switches on interfaces, such as BMv2, since no role of ours runs those."""
    from olaf.monitoring.switch import switch_families

    switches = {name: _counters(plan, name, stack) for name in plan.sites.switches}
    for name, counters in switches.items():
        stack.enter_context(health.ready_if(counters.answers, f"{name} runs no program"))
    for site in plan.sites.servers:
        roster = Sampled(stack.enter_context(closing(ServerClient(site.grpc))).roster)
        stack.enter_context(health.ready_if(roster.answers, f"no server answers at {site.grpc}"))

    def collect() -> Iterator[Metric]:
        for name, site in plan.sites.switches.items():
            if site.access.mac != NO_MAC and (found := switches[name].get()):
                yield from switch_families(plan, name, found)

    return collect


WATCHES = {
    "switch": watch_switch,
    "controller": watch_controller,
    "server": watch_server,
    "buffer": watch_buffer,
    "worker": watch_worker,
    "generator": watch_generator,
}


def _reachable(bound_ip: str) -> str:
    return "127.0.0.1" if bound_ip == "0.0.0.0" else bound_ip


def _must_answer(role: Sampled[Any], title: str, stack: ExitStack) -> None:
    stack.enter_context(health.alive_if(role.still_answers, f"{title} has stopped answering"))
    stack.enter_context(health.ready_if(role.answers, f"{title} does not serve"))


def _backlog(job: JobPlan, stack: ExitStack) -> tuple[Sampled[Any], Collect]:
    from olaf.monitoring.buffer import buffer_families
    from olaf_workers.experience import open_buffer

    backlog = Sampled(stack.enter_context(open_buffer(job)).backlog)
    return backlog, lambda: buffer_families(job.settings.label, backlog.get())


def _counters(plan: Plan, name: str, stack: ExitStack) -> Sampled[dict[int, Counter[str]]]:
    from olaf_controller.counters import CounterReader

    reader = CounterReader(plan.sites.switches[name].grpc, Program.at(plan.program))
    return Sampled(stack.enter_context(closing(reader)).by_job)
