"""`olaf train` on ports that the test has chosen, with a proxy on each side of the switch."""

import json
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from olaf.cli import main
from olaf.launch.launcher import LocalLauncher
from olaf.launch.ports import free_ports
from olaf_core.plan import loopback_sites
from olaf_core.sites import Sites
from tests.faults.proxy import Proxy


class Detour:
    """`below` lies between the workers and the switch, and `above` between that and the server.

    `roles_by` is a module to run the roles in place of `olaf`.
    """

    def __init__(self, experiment, directory, stack, roles_by="olaf"):
        sites = loopback_sites(experiment, free_ports(stack))
        self.below = stack.enter_context(closing(Proxy(sites.switches["s1"].access.socket)))
        self.above = stack.enter_context(closing(Proxy(sites.servers[0].address.socket)))
        views = {kind: sites.model_dump(mode="json") for kind in ("all", "server", "worker")}
        views["all"]["servers"][0]["address"]["udp_port"] = self.above.port
        views["worker"]["switches"]["s1"]["access"]["udp_port"] = self.below.port
        path = directory / "detour.json"
        path.write_text(json.dumps({"views": views, "roles_by": roles_by}))
        self.command = [sys.executable, "-m", __name__, path, "train"]

    def set_weather(self, weather):
        self.below.weather = self.above.weather = weather


def _take_detour(views, roles_by):
    usual_roles = LocalLauncher.roles

    def roles(launcher, plan, plan_path):
        for role in usual_roles(launcher, plan, plan_path):
            changes = {"olaf": roles_by}
            if role.kind in views:
                own = plan_path.resolve().with_stem(role.kind)
                plan.model_copy(update={"sites": Sites(**views[role.kind])}).save(own)
                changes[str(plan_path.resolve())] = str(own)
            yield replace(role, command=[changes.get(word, word) for word in role.command])

    LocalLauncher.sites = lambda *_: Sites(**views["all"])
    LocalLauncher.roles = lambda *arguments: list(roles(*arguments))


if __name__ == "__main__":
    _take_detour(**json.loads(Path(sys.argv.pop(1)).read_text()))
    main()
