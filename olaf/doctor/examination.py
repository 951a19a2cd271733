"""Decides what to examine, and in which order."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from olaf.doctor.findings import Finding, fail, is_healthy, note
from olaf.doctor.links import check_links
from olaf.doctor.machine import check_machine
from olaf.doctor.path import Place, Route
from olaf.doctor.probe import standing_in
from olaf.doctor.switches import check_switches
from olaf.network.layout import SERVER_HOST, is_emulated
from olaf.network.namespaces import socket_inside
from olaf.network.rights import is_root, with_sudo
from olaf.network.state import Network, NetworkFolder
from olaf.network.tools import missing
from olaf.network.which_plan import find_plan
from olaf_core.plan import Plan


def examine(target: Path | None) -> list[Finding]:
    """`target` is a plan or its folder. With none, the network, if there is one."""
    folder = NetworkFolder(target) if target else NetworkFolder()
    if target is None and not folder.state.exists():
        idle = "no network is up, so no probe was sent"
        return [*check_machine(), note("probe", idle, "give a run's folder, or bring a network up")]
    if folder.lock.exists() and not folder.plan.exists():
        return [*check_machine(), _network_is_down(folder)]
    plan = Plan.load(path := find_plan(target))
    if is_emulated(plan.sites):
        return [*check_machine(), *_examine_network(plan, NetworkFolder(path.parent))]
    return [*check_machine(), *_examine_paths(plan, _places_here(plan), has_stand_in=False)]


def _examine_network(plan: Plan, folder: NetworkFolder) -> list[Finding]:
    """Its addresses must never be probed from outside, where they may be somebody else's."""
    network = folder.running() if folder.is_kept else None
    if not network or network.switch_grpc != [site.grpc for site in plan.sites.switches.values()]:
        return [_network_is_down(folder)]
    if not is_root():
        unseen = "only root can enter the network, so no link was checked and no probe was sent"
        return [*check_switches(plan), note("probe", unseen, f"run: {with_sudo()}")]
    findings = _examine_links(network)
    with ExitStack() as stack:
        if is_idle := stack.enter_context(folder.claimed()):
            findings.append(note("server", "nothing trains, so the doctor answers for the server"))
            _stand_in(plan, network, stack)
        return [*findings, *_examine_paths(plan, _places_in(network), has_stand_in=is_idle)]


def _examine_links(network: Network) -> list[Finding]:
    if complaint := missing("mnexec", "ip", "ethtool"):
        cause, _, fix = complaint.partition("; ")
        return [note("link", f"{cause}, so no link was checked", fix)]
    return check_links(network)


def _network_is_down(folder: NetworkFolder) -> Finding:
    fix = "run `olaf network up`"
    if folder.state.exists() and not folder.is_kept:
        detail = f"the network in {folder.path} has crashed"
        return fail("network", None, detail, f"see {folder.log('keeper')}, and {fix}")
    return fail("network", None, "the Mininet network of this plan is not up", fix)


def _stand_in(plan: Plan, network: Network, stack: ExitStack) -> None:
    for job in plan.jobs:
        udp = socket_inside(network.pids[SERVER_HOST], socket.SOCK_DGRAM)
        with suppress(OSError):  # A server that was started by hand will answer for itself.
            stack.enter_context(standing_in(udp, job.site.address.socket))


def _places_in(network: Network) -> list[Place]:
    layout = network.layout
    return [
        Place(
            host,
            layout.cables[host].upper.node,
            partial(socket_inside, network.pids[host], socket.SOCK_DGRAM),
        )
        for host in layout.worker_hosts
    ]


def _places_here(plan: Plan) -> list[Place]:
    switches = [worker.switch for worker in plan.workers] or plan.experiment.topology.leaves
    open_socket = partial(socket.socket, socket.AF_INET, socket.SOCK_DGRAM)
    return [Place("this machine", switch, open_socket) for switch in dict.fromkeys(switches)]


def _examine_paths(plan: Plan, places: list[Place], has_stand_in: bool) -> Iterator[Finding]:
    """Ends at the first probe that is lost: each costs seconds, and most share one cause."""
    yield from (switches := check_switches(plan))
    if not is_healthy(switches):
        return
    for route in (Route(plan, job, place, has_stand_in) for job in plan.jobs for place in places):
        yield (finding := route.check())
        if finding.status == "fail":
            return
