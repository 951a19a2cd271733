import os
import subprocess
import sys
from pathlib import Path

import pytest

from olaf.network import rights, tools
from olaf.network.layout import Layout
from olaf.network.shaping import qdisc
from olaf.network.state import NetworkFolder
from olaf.network.wire import Lane
from olaf_core.errors import InputError
from olaf_core.experiment import Experiment, read_experiment
from olaf_core.experiment.topology import Direction
from olaf_core.plan import planned_workers

CHAIN = {"switches": [{"name": "s2"}, {"name": "s3", "parent": "s2"}, {"name": "s4"}]}


def experiment(topology=CHAIN, **job):
    return Experiment(topology=topology, jobs=[{"clusters": 1, "workers": 4} | job])


def sites_of(layout, chosen):
    return layout.sites(chosen, ["127.0.0.1:1"] * len(layout.switches), ["127.0.0.1:2"])


def test_every_switch_routes_every_host_along_the_cables():
    layout = Layout.of(experiment())
    switches = sites_of(layout, experiment()).switches
    far_end = {}
    for cable in layout.cables.values():
        far_end[cable.lower.node, cable.lower.port] = cable.upper.node
        far_end[cable.upper.node, cable.upper.port] = cable.lower.node
    for start in switches:
        for host, address in layout.hosts.items():
            node = start
            for _ in switches:
                if node in switches:
                    node = far_end[node, switches[node].routes[f"{address.ip}/32"]]
            assert node == host


def test_no_two_nodes_share_an_address():
    many = experiment(workers=600)
    layout = Layout.of(many)
    switches = sites_of(layout, many).switches.values()
    addresses = [*layout.hosts.values(), *(a for s in switches for a in (s.uplink, s.access))]
    assert len({a.ip for a in addresses}) == len({a.mac for a in addresses}) == 609


def test_more_workers_than_hosts_share_the_hosts_of_their_own_switch():
    layout, larger = Layout.of(experiment()), experiment(workers=9)
    sites = sites_of(layout, larger)
    assert len({address.socket for address in sites.workers.values()}) == 9
    for worker in planned_workers(larger):
        end = layout.cables[layout.host_at(sites.workers[worker.name].ip)].upper
        assert (end.node, end.port) == (worker.switch, sites.switches[end.node].ports[worker.name])


def test_a_worker_on_a_switch_with_no_host_is_refused():
    with pytest.raises(InputError, match="no host on switch s2"):
        sites_of(Layout.of(experiment()), experiment(clusters=[{"switch": "s2"}]))


def test_a_switch_runs_out_of_ports_before_its_loop():
    with pytest.raises(InputError, match="s1 has 506 ports"):
        Layout.of(experiment({}, workers=507))


def test_a_switch_cannot_take_the_name_of_a_host():
    with pytest.raises(InputError, match="'h1' is the name of a host"):
        Layout.of(experiment({"switches": [{"name": "h1"}]}))


def test_the_example_tree_has_two_workers_under_each_leaf():
    layout = Layout.of(read_experiment(Path(__file__).parents[2] / "examples" / "tree.toml"))
    switches = sorted(layout.cables[host].upper.node for host in layout.worker_hosts)
    assert switches == ["s2", "s2", "s3", "s3"]


def test_netem_gets_delay_and_loss_only_where_the_kernel_has_it():
    way = Direction(bottleneck="2mbit", delay="1.5ms", loss="5%")
    assert " ".join(qdisc(way, 1500, "netem")).endswith(
        "delay 1500us loss 5.000000% rate 2000000bit"
    )
    assert qdisc(way, 1500, "wire")[:3] == ["tbf", "rate", "2000000bit"]
    assert qdisc(Direction(delay="1ms"), 1500, "switch") == []


def test_a_wire_loses_its_share_and_delays_the_rest_in_order():
    lane = Lane(Direction(delay="250ms", loss=0.2), "seed")
    for number in range(1000):
        lane.enter(number.to_bytes(2), now_s=1)
    assert (lane.leave(1.24), lane.wait_s(1)) == ([], 0.25)
    frames = lane.leave(1.25)
    assert 750 < len(frames) < 850
    assert frames == sorted(frames)


def test_without_root_the_advice_is_sudo_with_the_full_path(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(sys, "argv", ["olaf", "network", "up", "--config", "my tree.toml"])
    with pytest.raises(InputError, match=r"sudo /\S+/olaf network up --config 'my tree.toml'$"):
        rights.require_root()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_files_made_under_sudo_go_to_its_caller_but_not_through_links(tmp_path, monkeypatch):
    monkeypatch.setenv("SUDO_UID", "1234")
    for folder in ("home/runs/logs", "system"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "home/runs/link").symlink_to(tmp_path / "system")
    os.chown(tmp_path / "home", 1234, 0)
    rights.hand_back(tmp_path / "home/runs")
    rights.hand_back(tmp_path / "system")
    assert [(tmp_path / p).stat().st_uid for p in ("home/runs/logs", "system")] == [1234, 0]


def test_the_switch_is_bmv2_only_where_that_is_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert tools.choose_switch("auto") == "embedded"
    with pytest.raises(InputError, match="simple_switch_grpc is not on PATH"):
        tools.choose_switch("bmv2")
    (tmp_path / "simple_switch_grpc").touch(0o755)
    assert (tools.choose_switch("auto"), tools.choose_switch("embedded")) == ("bmv2", "embedded")


def test_a_stale_process_id_is_never_signalled(tmp_path):
    from olaf.network.lifecycle import take_down

    folder = NetworkFolder(tmp_path)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        folder.lock.write_text(f"{bystander.pid}\n")
        assert not take_down(folder)
    assert bystander.returncode == 0


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("network up --switch bmw2", "did you mean 'bmv2'"),
        ("network up --config none.toml", "cannot read none.toml"),
        ("train --network", "no network is up"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, words, complaint):
    command = [sys.executable, "-m", "olaf", *words.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert complaint in result.stderr
    assert not list(tmp_path.iterdir())
