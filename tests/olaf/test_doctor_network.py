import os
from contextlib import contextmanager

import pytest

from olaf.doctor.examination import examine
from tests.olaf.networks import Checkout, needs_mininet

pytestmark = needs_mininet

CHAIN = """
jobs = [{clusters = 1, workers = 1}]
topology = {switches = [{name = "s2"}]}
"""
DEAF = """
jobs = [{clusters = 1, workers = 1}]
topology = {switches = [{name = "s2", down = {loss = "100%"}}]}
"""


@pytest.fixture(scope="module")
def chain(tmp_path_factory, request):
    checkout = Checkout(tmp_path_factory.mktemp("chain"))
    with checkout.network(CHAIN, request.config.getoption("--switch")):
        yield checkout


def failures(checkout):
    return {(f.check, f.where): f for f in examine(checkout.folder.path) if f.status == "fail"}


@contextmanager
def broken(checkout, node, command):
    """Yields what the doctor finds, and then mends the network by the doctor's own advice."""
    checkout.on(node, *command.split())
    found = failures(checkout)
    try:
        yield found
    finally:
        for finding in found.values():
            if finding.fix.startswith("run: olaf network shell"):
                where, _, *fix = finding.fix.split()[4:]
                checkout.on(where, *fix)
    assert not failures(checkout)


def test_an_idle_network_is_healthy_and_probed_at_full_size(chain):
    status, report = chain.json("doctor")
    assert (status, report["healthy"]) == (0, True)
    assert "h1 > s2 > s1 > CartPole-v1: a full-size probe" in report["findings"][-1]["detail"]


def test_without_root_the_switches_are_checked_and_a_note_names_the_rest(chain, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    *others, last = examine(chain.folder.path)
    assert [f.where for f in others if (f.check, f.status) == ("switch", "ok")] == ["s1", "s2"]
    assert (last.check, last.status) == ("probe", "note")
    assert last.fix.startswith("run: sudo ")


def test_without_the_tools_for_links_a_note_says_so_and_the_probe_still_goes(chain, monkeypatch):
    monkeypatch.setenv("PATH", str(chain.path))
    findings = {finding.check: finding for finding in examine(chain.folder.path)}
    assert (findings["link"].status, findings["probe"].status) == ("note", "ok")
    assert "ethtool" in findings["link"].fix


def test_a_link_that_is_down_is_named_and_the_probe_stops_on_it(chain):
    with broken(chain, "s1", "ip link set s1-eth2 down") as found:
        assert set(found) == {("link", "s1-eth2"), ("probe", "s2->s1")}


def test_a_small_mtu_is_named_and_stops_only_the_full_size_probe(chain):
    with broken(chain, "ps", "ip link set ps-eth0 mtu 1000") as found:
        assert set(found) == {("mtu", "ps-eth0"), ("probe", "s1->server")}
        assert "full-size" in found["probe", "s1->server"].detail
        assert "MTU there to 1359" in found["probe", "s1->server"].fix


def test_a_small_mtu_on_the_workers_host_is_not_hidden_by_fragments(chain):
    with broken(chain, "h1", "ip link set h1-eth0 mtu 1000") as found:
        assert set(found) == {("mtu", "h1-eth0"), ("probe", "h1")}


def test_offloads_are_named(chain):
    with broken(chain, "h1", "ethtool -K h1-eth0 tx on gro on") as found:
        assert "tx, gro" in found["offloads", "h1-eth0"].detail


def test_loss_in_one_direction_stops_the_answer_on_its_way_back(tmp_path, request):
    with Checkout(tmp_path).network(DEAF, request.config.getoption("--switch")) as deaf:
        assert set(failures(deaf)) == {("probe", "s1->s2")}
        (tmp_path / "plan.json").write_bytes(deaf.folder.plan.read_bytes())
    status, report = deaf.json("doctor", "plan.json")
    assert (status, report["findings"][-1]["check"]) == (1, "network")
