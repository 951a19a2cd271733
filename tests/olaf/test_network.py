import os
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from olaf.doctor.examination import examine
from olaf.network.launcher import NetworkLauncher
from olaf.training.layout import Layout
from olaf.training.run import launch
from olaf_core.plan import Plan
from tests.olaf.networks import Checkout, eventually, needs_mininet

pytestmark = needs_mininet

# Links so slow that even workers who are starved of CPU congest them.
TREE = """
jobs = [{env = "CartPole-v1", clusters = 1, workers = 4, max_steps = 5_000_000}]
queue = {threshold = "off"}
[topology]
bottleneck = "400kbit"
delay = "5ms"
down = {bottleneck = "20mbit", delay = "25ms"}
switches = [
    {name = "s2", bottleneck = "800kbit", down = {bottleneck = "unlimited"}},
    {name = "s3", bottleneck = "800kbit", down = {bottleneck = "unlimited"}},
]
"""
DUMBBELL = "jobs = [{clusters = 1, workers = 1}]"


def machine_state():
    commands = (["ip", "-brief", "address"], ["ip", "route", "show", "table", "all"])
    sysctls = ("net/core/rmem_max", "net/core/wmem_max", "net/ipv4/tcp_rmem", "kernel/pty/max")
    return [
        *(subprocess.check_output(command) for command in commands),
        *(Path("/proc/sys", name).read_text() for name in sysctls),
    ]


def namespaces_of(network):
    return {Path(f"/proc/{pid}/ns/net").readlink() for pid in network.pids.values()}


def processes_in(namespaces):
    """Each one's command line, by its id."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "ns/net").readlink() in namespaces:
                found[int(process.name)] = (process / "cmdline").read_text()
        except OSError:
            continue
    return found


def have_ended(processes):
    return not any(Path(f"/proc/{pid}/ns/net").exists() for pid in processes)


@pytest.fixture(scope="module")
def switch(request):
    return request.config.getoption("--switch")


@pytest.fixture(scope="module")
def tree(tmp_path_factory, switch):
    checkout = Checkout(tmp_path_factory.mktemp("a tree"))
    checkout.machine_before = machine_state()
    with checkout.network(TREE, switch):
        yield checkout


def test_up_says_which_switch_runs_and_leaves_the_machine_as_it_was(tree, switch):
    assert tree.outline["switch"] == switch
    assert all(address.startswith("127.0.0.1:") for address in tree.outline["p4runtime"].values())
    assert machine_state() == tree.machine_before


def test_every_host_pings_every_other_and_the_server_lies_behind_both_delays(tree):
    status, answer = tree.json("network", "ping")
    times_ms = answer["round_trip_ms"]
    assert (status, sum(map(len, times_ms.values()))) == (0, 20)
    assert min(times_ms["ps"].values()) >= 30


def test_tc_limits_each_direction_to_its_own_rate(tree):
    assert "rate 400Kbit" in tree.on("s1", "tc", "qdisc", "show", "dev", "s1-eth1")
    assert "rate 20Mbit" in tree.on("ps", "tc", "qdisc", "show", "dev", "ps-eth0")
    assert "rate" not in tree.on("s1", "tc", "qdisc", "show", "dev", "s1-eth2")


def test_a_capture_sees_what_a_command_on_a_host_sends(tree):
    ping = tree.command("network", "shell", "h1", "--", "ping", "-i0.1", "10.0.0.1")
    with subprocess.Popen(ping, cwd=tree.path, stdout=subprocess.DEVNULL) as pinging:
        try:
            capture = tree.olaf("network", "capture", "s2", "--", "-c2", "icmp")
        finally:
            pinging.kill()
    assert f"{tree.outline['hosts']['h1']} > 10.0.0.1: ICMP echo request" in capture.stdout


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("network up --switch embedded", "already up"),
        ("network shell h11", "did you mean 'h1'"),
        ("train --network --delay 1ms", "other switches or links"),
    ],
)
def test_what_does_not_fit_the_running_network_is_refused(tree, words, complaint):
    result = tree.olaf(*words.split())
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert complaint in result.stderr
    assert tree.folder.running()


def test_training_merges_at_every_hop_and_a_second_run_starts_afresh(tree):
    own_plan, findings = Plan.load(tree.folder.plan), []

    def until_all_have_merged(progress):
        if min(counters["merged"] for counters in progress.switches.values()) < 20:
            return True
        findings.extend(examine(tree.folder.path))
        return False

    launcher = NetworkLauncher(tree.folder)
    layout = Layout(tree.path / "first")
    first = launch(launcher.experiment({}), launcher, layout, [until_all_have_merged])
    assert min(counters["merged"] for counters in first.switches.values()) >= 20
    assert first.model_version > 0
    assert [f.detail for f in findings if f.status == "fail" or f.check == "server"] == []
    assert [f.where for f in findings if f.check == "probe"] == ["h1", "h2", "h3", "h4"]

    flags = ["--workers=1", "--queue=fifo", "--max-steps=1000"]
    _, second = tree.json("train", "--network", *flags)
    assert second["env_steps"] >= 1000
    assert [counters["merged"] for counters in second["switches"].values()] == [0, 0, 0]
    assert Plan.load(tree.folder.plan) == own_plan


def test_a_killed_runs_flags_do_not_become_the_networks(switch, tmp_path):
    with Checkout(tmp_path).network(DUMBBELL, switch) as checkout:
        folder, own_plan = checkout.folder, Plan.load(checkout.folder.plan)
        train = checkout.command("train", "--network", "--queue=fifo", "--target-reward=501")
        with subprocess.Popen(train, cwd=tmp_path, stderr=subprocess.DEVNULL) as run:
            eventually(lambda: Plan.load(folder.plan) != own_plan or run.poll())
            run.kill()
        assert Plan.load(folder.plan).experiment.queue.mode == "fifo"
        launcher = NetworkLauncher(folder)
        assert launcher.experiment({}) == own_plan.experiment
        with ExitStack() as stack:
            launcher.sites(own_plan.experiment, stack)
            assert Plan.load(folder.plan) == own_plan


def test_a_killed_network_leaves_no_process_and_spares_its_neighbour(tree, switch, tmp_path):
    with Checkout(tmp_path).network(DUMBBELL, switch) as other:
        keeper = int(other.folder.lock.read_text())
        children = Path(f"/proc/{keeper}/task/{keeper}/children").read_text().split()
        assert len(children) == 5  # Three nodes, the switch and the controller.
        os.kill(keeper, signal.SIGKILL)
        eventually(lambda: have_ended([keeper, *children]))
        assert "has crashed" in other.olaf("network", "status").stderr
    assert not other.folder.plan.exists()
    tree.on("h1", "ping", "-c1", "-w30", "10.0.0.1")


def test_a_switch_that_dies_ends_the_network_and_its_run(switch, tmp_path):
    with Checkout(tmp_path).network(DUMBBELL, switch) as checkout:
        namespaces = namespaces_of(checkout.folder.running())
        train = checkout.command("train", "--network", "--out=run", "--target-reward=501")
        with subprocess.Popen(train, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
            eventually((tmp_path / "run/logs/j1w1.log").exists)
            inside = processes_in(namespaces)
            words = ("olaf.network.switch", "simple_switch_grpc")
            (pid,) = (pid for pid, command in inside.items() if any(w in command for w in words))
            os.kill(pid, signal.SIGKILL)
            assert "olaf: the network was stopped" in run.communicate()[1]
        assert "switch s1 was killed by SIGKILL" in checkout.folder.log("keeper").read_text()
        assert have_ended(inside)


def test_down_ends_every_process_of_the_network(tree):
    inside = processes_in(namespaces_of(tree.folder.running()))
    assert tree.olaf("network", "down").stdout == "The network is down.\n"
    assert inside
    assert have_ended(inside)
    assert "No network is up" in tree.olaf("network", "down").stdout
