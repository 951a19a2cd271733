"""`health.py ROLE PLAN`: exits with 0 if that role of this container is doing its job."""

import socket
import sys
from pathlib import Path

from olaf_core.plan import Plan
from olaf_core.program import Program
from olaf_core.server_api import ServerClient


def server(plan: Plan) -> None:
    ServerClient(plan.sites.servers[0].grpc).status()


def controller(plan: Plan) -> None:
    """A switch has counters only once a controller has loaded the program."""
    from olaf_controller.counters import CounterReader

    for site in plan.sites.switches.values():
        CounterReader(site.grpc, Program.at(plan.program)).by_job()


def worker(plan: Plan) -> None:
    """Reports cross the switch, which relays only those of workers that it has admitted."""
    (switch,) = plan.sites.switches.values()
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(switch.access.socket)  # Sends nothing, but picks our address.
        own_ip = probe.getsockname()[0]
    client = ServerClient(plan.sites.servers[0].grpc)
    numbers = [member.number for member in client.roster() if member.address.ip == own_ip]
    # The roster's newest comes last. An older one is a container that had this address before.
    if not any(status.number in numbers[-1:] for status in client.status().workers):
        raise ConnectionError(f"the server has no report from a worker at {own_ip}")


if __name__ == "__main__":
    check = {"server": server, "controller": controller, "worker": worker}[sys.argv[1]]
    try:
        check(Plan.load(Path(sys.argv[2])))
    except ConnectionError as error:
        sys.exit(str(error))
