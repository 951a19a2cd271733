"""Carries the switches' counters out through a NAT: the controller leaves them with a server."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from threading import Event, Thread

from olaf_controller.counters import CounterReader
from olaf_core.plan import Plan
from olaf_core.program import Program
from olaf_core.server_api import ServerClient

_EVERY_S = 1.0


@contextmanager
def relaying_counters(plan: Plan) -> Iterator[None]:
    """Does nothing unless the plan's sites need it."""
    done = Event()
    thread = Thread(target=_relay, args=(plan, done), name="olaf-counters", daemon=True)
    if plan.sites.relays_counters:
        thread.start()
    try:
        yield
    finally:
        done.set()


def _relay(plan: Plan, done: Event) -> None:
    with ExitStack() as stack:
        server = stack.enter_context(closing(ServerClient(plan.sites.servers[0].grpc)))
        switches = {
            name: stack.enter_context(closing(CounterReader(site.grpc, Program.at(plan.program))))
            for name, site in plan.sites.switches.items()
        }
        while not done.wait(_EVERY_S):
            with suppress(ConnectionError):
                server.put_switch_counters(
                    {name: _of_jobs(switch, len(plan.shapes)) for name, switch in switches.items()}
                )


def _of_jobs(switch: CounterReader, jobs: int) -> dict[int, dict[str, int]]:
    """They cross the bottleneck, so the rows of jobs that do not exist stay behind."""
    return {job: dict(counts) for job, counts in switch.by_job().items() if job <= jobs}
