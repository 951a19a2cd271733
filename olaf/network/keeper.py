"""The process that is a running network: it builds it, and everything in it ends with it."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event

from olaf.launch.bmv2 import LOOP_INTERFACES, bmv2_command
from olaf.launch.processes import Processes
from olaf.launch.role import Role, role_command
from olaf.launch.tether import stop_event
from olaf.network.builder import build, wires
from olaf.network.gateway import open_gateway
from olaf.network.namespaces import inside, mortal
from olaf.network.state import Network, NetworkFolder
from olaf.network.tables import install_afresh
from olaf_core.errors import InputError, RunError
from olaf_core.plan import Plan

_CHECK_EVERY_S = 0.1


def keep(folder: NetworkFolder, stop: Event) -> None:
    """Until it is told to stop, its folder is removed, or a switch or a wire fails."""
    network, plan, lock = folder.load(), Plan.load(folder.plan), folder.lock.stat()
    with ExitStack() as stack:
        network = network.model_copy(update={"pids": build(network, stack)})
        open_gateway(network)
        data_plane = stack.enter_context(closing(Processes(folder.log)))
        for role in _data_plane(network, folder):
            data_plane.start(role)
        _watch(data_plane, stop, until=lambda: _has_installed(plan))
        if stop.is_set():
            return
        # Not watched: the switches work without it, and a user may stop it to run their own.
        controller = mortal(role_command("controller", folder.plan))
        control_plane = stack.enter_context(closing(Processes(folder.log)))
        control_plane.start(Role("controller", "the controller", controller))
        folder.save(network)
        _watch(data_plane, stop, until=lambda: _is_gone(folder.lock, lock))


def _data_plane(network: Network, folder: NetworkFolder) -> Iterator[Role]:
    def role(node: str, title: str, command: list[str]) -> Role:
        return Role(node, title, inside(network.pids[node], mortal(command)))

    for switch, node in wires(network).items():
        yield role(node, f"the wire above {switch}", _module("wire", str(folder.plan), switch))
    for name, grpc in zip(network.layout.switches, network.switch_grpc, strict=True):
        command = _module("switch", str(folder.path), name)
        if network.switch == "bmv2":
            ports = {end.port: end.interface for end in network.layout.ends(name)}
            loop = LOOP_INTERFACES if network.layout.topology.loop else {}
            command = bmv2_command(ports | loop, grpc)
        yield role(name, f"switch {name}", command)


def _module(name: str, *arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", f"olaf.network.{name}", *arguments]


def _watch(processes: Processes, stop: Event, until: Callable[[], bool]) -> None:
    while not (stop.wait(_CHECK_EVERY_S) or until()):
        processes.check()


def _has_installed(plan: Plan) -> bool:
    try:
        install_afresh(plan)
    except ConnectionError:
        return False
    return True


def _is_gone(path: Path, original: os.stat_result) -> bool:
    """Without its lock file, nothing could find the network to take it down."""
    try:
        return not os.path.samestat(path.stat(), original)
    except OSError:
        return True


if __name__ == "__main__":
    try:
        keep(NetworkFolder(Path(sys.argv[1])), stop_event())
    except (InputError, RunError) as error:
        sys.exit(str(error))
