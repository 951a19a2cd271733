import asyncio
from collections import Counter
from contextlib import ExitStack, closing
from importlib import metadata

import pytest

from olaf.doctor.examination import examine
from olaf.doctor.machine import check_machine
from olaf.doctor.trail import locate
from olaf.experiments.configuration import configure
from olaf.experiments.preparation import prepare
from olaf.launch.launcher import LocalLauncher
from olaf.launch.processes import Processes
from olaf.network.tables import install_afresh
from olaf.training.layout import Layout
from olaf_controller.install import connect
from olaf_core.program import Program
from tests.olaf.networks import Checkout, eventually


def test_a_run_on_loopback_is_diagnosed_at_each_step_of_coming_up(tmp_path):
    def last():
        return examine(tmp_path)[-1]

    async def load_program():
        async with connect(plan.sites.switches["s1"].grpc, Program.at(None)):
            pass

    with ExitStack() as stack:
        experiment, launcher = configure("CartPole-v1"), LocalLauncher()
        plan, folder = Layout(tmp_path).write(*prepare(experiment), launcher, stack)
        roles = {role.name: role for role in launcher.roles(plan, folder.plan)}
        processes = stack.enter_context(closing(Processes(folder.log)))
        assert "s1 does not answer" in last().detail

        processes.start(roles["s1"])
        eventually(lambda: "does not answer" not in last().detail)
        assert (last().status, last().detail) == ("fail", "s1 is blank, or runs another program")

        asyncio.run(load_program())
        assert "its tables are blank" in last().detail

        install_afresh(plan)
        finding = last()
        assert (finding.status, finding.where) == ("fail", "server")
        assert "no server answers" in finding.detail

        processes.start(roles["j1server"])
        assert "full-size" in eventually(lambda: (f := last()).status == "ok" and f).detail


@pytest.mark.parametrize(
    ("s2", "s1", "where"),
    [
        ({}, {}, "h1->s2"),
        ({"refused": 20}, {}, "s2"),
        ({"relayed_up": 20}, {"relayed_up": 1}, "s2->s1"),
        ({"relayed_up": 20}, {"unroutable": 20}, "s1"),
        ({"relayed_up": 20}, {"relayed_up": 20}, "s1->server"),
        ({"relayed_up": 20}, {"relayed_up": 20, "refused": 20}, "s1"),
        ({"relayed_up": 20}, {"relayed_up": 20, "relayed_down": 20}, "s1->s2"),
        ({"relayed_up": 20, "relayed_down": 20}, {"relayed_up": 20, "relayed_down": 20}, "s2->h1"),
    ],
)
def test_the_counters_say_where_probes_stopped(s2, s1, where):
    assert locate("h1", {"s2": Counter(s2), "s1": Counter(s1)}, has_server=True).where == where


def test_tools_that_are_missing_or_old_are_notes_with_their_fix(tmp_path, monkeypatch):
    old = tmp_path / "simple_switch_grpc"
    old.write_text("#!/bin/sh\necho 1.9.0-abcdef\n")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    findings = {finding.check: finding for finding in check_machine()}
    assert {findings[check].status for check in ("bmv2", "p4c", "mininet")} == {"note"}
    assert "1.9.0 is older" in findings["bmv2"].detail
    assert "apt-get install --no-install-recommends ethtool" in findings["mininet"].fix


def test_numba_is_not_asked_for(monkeypatch):
    def version(name):
        if name == "numba":
            raise metadata.PackageNotFoundError(name)
        return "1.0"

    monkeypatch.setattr(metadata, "version", version)
    assert next(f for f in check_machine() if f.check == "libraries").status == "ok"


def test_with_nothing_running_the_machine_alone_is_checked(tmp_path):
    status, report = Checkout(tmp_path).json("doctor")
    assert (status, report["healthy"]) == (0, True)
    assert "no probe was sent" in report["findings"][-1]["detail"]


def test_a_folder_with_no_plan_is_bad_input(tmp_path):
    result = Checkout(tmp_path).olaf("doctor", ".", "--json")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
