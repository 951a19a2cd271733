"""`olaf plan`, and what `olaf role` says of a plan that it cannot run."""

import signal
import socket
import sys
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from threading import Event, Timer

import pytest

from olaf.cli import main
from olaf.launch.by_hand import RemoteRoles, as_seen_by_servers, commands
from olaf.launch.embedded import bottleneck
from olaf.launch.ports import free_ports
from olaf.launch.processes import start_processes
from olaf.launch.role import Role, role_command
from olaf.stored.run_folder import RunFolder
from olaf_core.errors import RunError
from olaf_core.plan import Plan
from olaf_switch import Direction
from olaf_workers.client import Client
from tests.deploy.network import REPO

EXPERIMENT = '[[jobs]]\nenv = "CartPole-v1"\n'
SITES = (REPO / "deploy/compose/sites.toml").read_text()
ROUTES = "[switches.s1.routes]\n"


@pytest.fixture
def olaf(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds `e.toml`; returns its exit status and its stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # Roles would take pytest's Ctrl-C.
    Path("e.toml").write_text(EXPERIMENT)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["olaf", *command.split()])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code or 0, capsys.readouterr().err

    return run


@pytest.fixture
def ports():
    with ExitStack() as stack:
        yield free_ports(stack)


def planned(olaf, flags):
    assert olaf(f"plan e.toml -o run {flags}") == (0, "")
    return Plan.load(Path("run/plan.json"))


def test_by_default_workers_and_p4runtime_stay_on_loopback(olaf):
    site = planned(olaf, "--server 203.0.113.10").sites.switches["s1"]
    assert (site.access.socket, site.grpc) == (("127.0.0.1", 7420), "127.0.0.1:7420")


@pytest.mark.parametrize(
    ("server", "bound"), [("127.0.0.1", "127.0.0.1"), ("203.0.113.10", "0.0.0.0")]
)
def test_an_uplink_stays_on_loopback_unless_its_server_is_elsewhere(olaf, server, bound):
    assert planned(olaf, f"--server {server}").sites.uplink_of("s1").socket == (bound, 7421)


def test_a_plan_on_loopback_brings_a_worker_its_model(olaf, ports, monkeypatch):
    monkeypatch.setattr("olaf_workers.client._PATIENCE_S", 30)
    server = next(ports)
    access = next(port for port, uplink in pairwise(ports) if uplink == port + 1)
    plan = planned(olaf, f"--server 127.0.0.1:{server} --switch 127.0.0.1:{access}")
    kinds = ("switch", "controller", "server")
    roles = [Role(kind, kind, role_command(kind, Path("run/plan.json"))) for kind in kinds]
    with ExitStack() as stack:
        start_processes(roles, RunFolder(Path("run")).log, stack)
        with Client(plan, plan.further_worker(None, 1)) as client:
            assert client.wait_for_model(Event())


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ('buffer.url = "redis://127.0.0.1"', "buffer.url is ignored"),
        ("generators = 1\nscaling.max_generators = 4", "follow scaling.max_generators"),
    ],
)
def test_an_ignored_setting_is_named(olaf, caplog, settings, warning):
    Path("e.toml").write_text(EXPERIMENT + settings)
    planned(olaf, "--server 127.0.0.1")
    assert [warning in message for message in caplog.messages] == [True]


def test_each_job_gets_a_port_and_p4runtime_stays_off_the_workers_network(olaf):
    Path("e.toml").write_text(EXPERIMENT + EXPERIMENT + 'name = "other"\n')
    sites = planned(olaf, "--server 203.0.113.10:9000 --switch 192.168.1.5").sites
    assert [server.grpc for server in sites.servers] == ["203.0.113.10:9000", "203.0.113.10:9001"]
    assert sites.switches["s1"].access.ip == "192.168.1.5"
    assert sites.switches["s1"].grpc == "127.0.0.1:7420"


def test_a_buffer_lies_on_the_workers_side_and_every_role_gets_its_command(olaf):
    redis = 'name = "other"\ngenerators = 5\nbuffer.url = "redis://192.168.1.9"\n'
    Path("e.toml").write_text(f"{EXPERIMENT}generators = 3\n{EXPERIMENT}clusters = 1\n{redis}")
    plan = planned(olaf, "--server 203.0.113.10 --switch 192.168.1.5")
    assert [line.removeprefix("olaf role ") for line in commands(plan, Path("p"))] == [
        "switch p --name s1  # at 192.168.1.5",
        "controller p  # where it reaches the switches",
        "server p --job CartPole-v1  # at 203.0.113.10",
        "buffer p --job CartPole-v1  # at 192.168.1.5:7421",
        "generator p --job CartPole-v1  # 3 of these",
        "worker p --job CartPole-v1 --cluster 1  # 2 of these",
        "worker p --job CartPole-v1 --cluster 2  # 2 of these",
        "server p --job other  # at 203.0.113.10",
        "generator p --job other  # 5 of these, once redis://192.168.1.9 is up",
        "worker p --job other --cluster 1  # 2 of these",
        "judge p  # beside the server",
    ]


def test_a_sites_file_must_place_the_buffer_of_a_job_with_generators(olaf):
    Path("e.toml").write_text(EXPERIMENT + "generators = 1\n")
    Path("s.toml").write_text(SITES)
    assert 'buffer = "HOST:PORT"' in olaf("plan e.toml -o run --sites s.toml")[1]
    Path("s.toml").write_text(SITES + 'buffer = "store.example:7440"\n')
    assert planned(olaf, "--sites s.toml").sites.servers[0].buffer == "store.example:7440"


def test_a_judge_reaches_its_server_without_the_public_address(olaf):
    plan = planned(olaf, "--server 203.0.113.10 --listen 0.0.0.0")
    assert plan.sites.servers[0].grpc == "203.0.113.10:7400"
    assert as_seen_by_servers(plan).sites.servers[0].grpc == "127.0.0.1:7400"


def test_a_real_link_gets_no_added_delay_or_loss(olaf):
    link = '[topology]\nbottleneck = "4mbit"\ndelay = "50ms"\nloss = 0.1\n'
    Path("e.toml").write_text(EXPERIMENT + link)
    added = bottleneck(planned(olaf, "--server 203.0.113.10"), "s1")
    assert added.outbound == added.inbound == Direction(4e6)


def test_two_runs_that_are_planned_alike_can_be_told_apart(olaf):
    first = planned(olaf, "--server 203.0.113.10")
    Path("run").rename("old")
    assert planned(olaf, "--server 203.0.113.10").run_id != first.run_id


def test_planning_again_changes_nothing_and_another_plan_needs_resume(olaf):
    planned(olaf, "--server 203.0.113.10")
    (checkpoint,) = Path("run").rglob("*.safetensors")
    before = [path.stat().st_mtime_ns for path in (Path("run/plan.json"), checkpoint)]
    planned(olaf, "--server 203.0.113.10")
    assert Path("run/plan.json").stat().st_mtime_ns == before[0]

    assert olaf("plan e.toml -o run --server 203.0.113.11")[0] == 2
    Path("e.toml").write_text(EXPERIMENT + "max_steps = 7\n")
    assert "--resume" in olaf("plan e.toml -o run --server 203.0.113.10")[1]
    assert planned(olaf, "--server 203.0.113.10 --resume").experiment.jobs[0].max_steps == 7
    assert checkpoint.stat().st_mtime_ns == before[1]


@pytest.mark.parametrize(
    ("flags", "sites", "says"),
    [
        ("", "", "give either --server"),
        ("--server 203.0.113.10 --sites s.toml", SITES, "give either --server"),
        ("--server example.org", "", "'example.org' is not an IPv4 address"),
        ("--server 0.0.0.0", "", "nobody can send to 0.0.0.0"),
        ("--server 203.0.113.10:70000", "", "'70000' is not a port"),
        ("--server 203.0.113.10 --switch 192.168.1.5:", "", "--switch: '' is not a port"),
        ("--server 203.0.113.10 --listen any", "", "--listen: 'any' is not an IPv4"),
        ("--sites none.toml", "", "cannot read none.toml"),
        ("--sites s.toml", SITES.replace("access", "acces"), "switches.s1.acces:"),
        ("--sites s.toml", SITES.replace(".s1", ".s2"), "switches (s1)"),
        ("--sites s.toml", SITES.replace("10.177.1.2", "10.177.1"), "not an IPv4 address"),
        ("--sites s.toml", SITES.replace("01:02", "01"), "is not a MAC"),
        ("--sites s.toml", SITES.replace("7421", "0"), "0 is not a port"),
        ("--sites s.toml", SITES.replace("7421", "70000"), "uplink.udp_port:"),
        ("--sites s.toml", SITES.replace(":9559", ""), "s1.grpc: '10.177.3.2' is not a host and"),
        ("--sites s.toml", SITES.replace(":7400", ":74000"), "servers.0.grpc:"),
        ("--sites s.toml", SITES.replace("10.177.3.3", "10.177.3"), "grpc: '10.177.3' is not"),
        ("--sites s.toml", SITES + 'listen_ip = "any"', "listen_ip: 'any' is not an IPv4"),
        ("--sites s.toml", SITES + ROUTES + '"10.0.0.1/8" = 3', "is not an IPv4 prefix"),
        ("--sites s.toml", SITES + ROUTES + '"10.0.0.0/8" = 512', "routes.10.0.0.0/8:"),
        ("--server 203.0.113.10:65535", "", "'65535' is not a port from 1 to 65520"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_address_gets_one_line_and_no_folder(olaf, flags, sites, says):
    Path("s.toml").write_text(sites)
    status, message = olaf(f"plan e.toml -o run {flags}")
    assert (status, message.count("\n")) == (2, 1)
    assert says in message
    assert not Path("run").exists()


def test_a_tree_needs_a_sites_file(olaf):
    Path("e.toml").write_text(EXPERIMENT + '[[topology.switches]]\nname = "s2"\n')
    assert "--sites" in olaf("plan e.toml -o run --server 203.0.113.10")[1]


def test_a_switch_whose_port_is_taken_says_so_in_one_line(olaf):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        port = taken.getsockname()[1]
        Path("s.toml").write_text(
            SITES.replace("10.177.2.2", "127.0.0.1").replace("7421", str(port))
        )
        planned(olaf, "--sites s.toml")
        status, message = olaf("role switch run/plan.json")
    assert (status, message.count("\n")) == (2, 1)
    assert f"127.0.0.1:{port}" in message
    assert message.endswith("is this switch running already?\n")


def test_a_judge_says_once_what_it_waits_for(olaf, ports, caplog):
    address = f"127.0.0.1:{next(ports)}"
    with ExitStack() as stack:
        roles = RemoteRoles(planned(olaf, f"--server {address}"), stack)
        roles.check()
        roles.check()
    assert caplog.messages == [f"waiting: no server answers at {address}"]


def test_a_worker_that_waits_to_be_admitted_can_be_stopped(olaf, ports):
    plan = planned(olaf, f"--server 127.0.0.1:{next(ports)} --switch 127.0.0.1:{next(ports)}")
    stop = Event()
    with Client(plan, plan.further_worker(None, 1)) as client:
        Timer(0.05, stop.set).start()
        assert client.wait_for_model(stop) is False


def test_a_worker_that_nobody_answers_soon_says_so_once(olaf, ports, caplog, monkeypatch):
    monkeypatch.setattr("olaf_workers.client.WARN_AFTER_S", 0.01)
    monkeypatch.setattr("olaf_workers.client._PATIENCE_S", 1)
    plan = planned(olaf, f"--server 127.0.0.1:{next(ports)} --switch 127.0.0.1:{next(ports)}")
    with Client(plan, plan.further_worker(None, 1)) as client:
        for wait in (lambda: client.wait_for_model(Event()), client.model):
            caplog.clear()
            with pytest.raises(RunError, match="OLAF_SECRET"):
                wait()
            assert ["OLAF_SECRET" in message for message in caplog.messages] == [True]
