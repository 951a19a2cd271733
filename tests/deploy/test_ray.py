"""Real Ray: a private one, and clusters whose nodes share neither a network stack nor files."""

import json
import os
import re
import secrets
import shutil
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from olaf_core.checkpoint import Checkpoint
from olaf_core.program import Program
from tests.deploy.network import code_blocks, needs
from tests.deploy.ray_cluster import (
    ADDRESS,
    HEAD_IP,
    RayCluster,
    Training,
    attempts_to_leave,
    machine,
    processes_on,
    roles_on,
)
from tests.servers import S3_KEYS, redis_server, s3_server

pytestmark = [needs("ss"), pytest.mark.timeout(900)]

ONE_WORKER = "[[jobs]]\nclusters = 1\nworkers = 1\nmax_steps = 1_000_000_000\n"
ENDLESS = f"{ONE_WORKER}target_reward = 501\neval_episodes = 2\n"
# With batches so small, one fast generator is as much as the worker can take.
SCALING = """
generators = 1
generation.batch_steps = 256
buffer.ahead = 4
scaling = { max_generators = 3, period = "2s" }
"""
LAST = "checkpoints/CartPole-v1/last.safetensors"
FETCH = "import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read().decode())"
MAKE_BUCKET = "from olaf_pulse.store.store import Store; Store('s3://models/ready').mark()"


@pytest.fixture(autouse=True)
def _no_settings_of_the_user(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("AWS_", "RAY_", "OLAF_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def cluster(network, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(16))
    monkeypatch.setenv("RAY_health_check_period_ms", "500")
    monkeypatch.setenv("RAY_health_check_timeout_ms", "3000")
    monkeypatch.setenv("RAY_enable_worker_prestart", "0")
    monkeypatch.setenv("RAY_prestart_worker_first_driver", "0")
    return RayCluster(network)


@contextmanager
def timed(what):
    """For docs/ray.md; `pytest -s` shows it."""
    began_s = time.monotonic()
    yield
    print(f"{what} took {time.monotonic() - began_s:.0f} s")


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


@pytest.mark.slow  # Ray gives its own start a fixed 30 s, which a busy machine can miss.
def test_a_private_ray_stays_on_loopback_replaces_an_actor_and_leaves_nothing(network):
    host = machine(network, "alone")
    host.run("ip address add 10.9.0.1/32 dev lo")
    run = Training(network, host, ENDLESS)
    run.until_updates_arrive(clusters=1)
    listening = [line.split()[4] for line in host.run("ss -Hlntu").splitlines()]
    assert len(listening) > 10
    assert [address for address in listening if "127.0.0.1" not in address] == []

    os.kill(parent_of(run.lives("j1server")[0][1]), signal.SIGKILL)
    network.until("the server is replaced", lambda: len(run.lives("j1server")) == 2)
    run.until_updates_arrive(clusters=1)
    version = run.job()["version"]

    assert run.interrupt() == 130
    assert "the server of CartPole-v1 was lost with its actor or node; starting it" in run.said
    assert "Go on with: olaf train --launcher ray --resume --out run" in run.said
    assert Checkpoint.load(run.folder / LAST).version >= version
    network.until("no process is left", lambda: not processes_on(host))
    assert host.run(f"ls -A {host.private}") == ""
    assert attempts_to_leave(host) == 0


@pytest.fixture
def services(network, cluster, monkeypatch, tmp_path_factory):
    """Redis and S3 on the head. Gives the credentials, which are in the environment."""
    head, password = cluster.head, secrets.token_hex(16)
    there = {"ip": HEAD_IP, "enter": head._enter}
    settings = tmp_path_factory.mktemp("redis") / "users.acl"
    settings.write_text(f"user default on >{password} ~* &* +@all\n")
    network.enter_context(redis_server(settings.parent, "--aclfile", settings, port=6380, **there))
    endpoint = network.enter_context(s3_server(tmp_path_factory.mktemp("s3"), **there))
    credentials = S3_KEYS | {"OLAF_REDIS_PASSWORD": password}
    for name, value in (credentials | {"AWS_ENDPOINT_URL": endpoint}).items():
        monkeypatch.setenv(name, value)
    network.until("S3 works", lambda: head.attempt(["python", "-c", MAKE_BUCKET]).returncode == 0)
    return credentials


@pytest.mark.slow
def test_cartpole_reaches_475_on_two_nodes_while_a_generator_and_a_worker_are_killed(
    network, cluster, services, monkeypatch
):
    cluster.start_head(cpus=4, spot=8)
    head, trainer = cluster.head, cluster.add_node(2, cpus=3, trainer=8)
    for name in services:  # The roles must have them from their nodes.
        monkeypatch.delenv(name)
    run = Training(network, head, code_blocks("ray.md", "toml")[0], f"--address={ADDRESS}")
    run.until_updates_arrive(clusters=2)
    places = {name: run.lives(name)[0][0] for name in ("j1server", "j1g1", "s1", "j1w1", "j1w2")}
    assert places == {"j1server": HEAD_IP, "j1g1": HEAD_IP} | dict.fromkeys(
        ("s1", "j1w1", "j1w2"), "10.9.0.2"
    )
    commands = [*processes_on(head).values(), *processes_on(trainer).values()]

    # The worker is its cluster's only one, so that cluster's updates show that it is admitted.
    for victim in ("j1g1", "j1w1"):
        os.kill(run.lives(victim)[0][1], signal.SIGKILL)
    log = run.folder / "logs/j1g1.log"
    network.until("the new generator plays", lambda: log.read_text().count("playing") == 2)
    network.until("the worker is replaced", lambda: len(run.lives("j1w1")) == 2)
    run.until_updates_arrive(clusters=2)
    run.brake.unlink()
    assert network.exit_status(run.process) == 0, network.all_logs()

    summary = json.loads((run.folder / "summary.json").read_text())
    print({key: summary[key] for key in ("seconds", "env_steps", "eval_reward", "udp_share")})
    assert summary["eval_reward"] >= 475
    assert re.findall(r"(\w+ \d) on \S+ was killed by SIGKILL; starting", run.said) in (
        ["generator 1", "worker 1"],
        ["worker 1", "generator 1"],
    )
    workers = summary["jobs"]["CartPole-v1"]["server"]["workers"]
    print([worker["hashes_matched"] for worker in workers])
    assert [(w["hashes_matched"] > 0, w["hashes_mismatched"]) for w in workers] == [(True, 0)] * 2
    assert summary["switch"]["departed"] > 0
    assert Checkpoint.load(run.folder / LAST).version >= summary["model_version"]
    written = [path.read_bytes() for path in run.folder.rglob("*") if path.is_file()]
    for text in (*written, run.said.encode(), *map(str.encode, commands)):
        assert not any(secret.encode() in text for secret in services.values())
    network.until("no role is left", lambda: not roles_on(head) + roles_on(trainer))
    assert attempts_to_leave(head) == attempts_to_leave(trainer) == 0


@pytest.mark.slow
def test_a_run_moves_to_a_new_node_when_that_of_its_switch_and_worker_is_lost(network, cluster):
    cluster.start_head(cpus=1)
    head, first = cluster.head, cluster.add_node(2, cpus=4)
    refused = head.attempt(
        [*head.env, "olaf", "train", "--launcher=ray", f"--address={ADDRESS}", "--out=never"]
    )
    assert refused.returncode == 2
    assert refused.stderr.startswith("olaf: the cluster has room for 3 of the 4 workers")
    assert not (head.folder / "never").exists()

    shutil.copy(Program.at(None).json, head.folder / "own.json")
    shutil.copy(Program.at(None).p4info, head.folder / "own.p4info.txtpb")
    options = f"--address={ADDRESS}", "--generators=1", "--program=own.json", "--metrics"
    run = Training(network, head, ENDLESS, *options)
    run.until_updates_arrive(clusters=1)
    first.run("ip link set eth down")  # So it goes without a word.
    cluster.lose(first)
    with timed("noticing the loss"):
        network.until("the loss is seen", lambda: "the switches' node was lost" in run.said)
    second = cluster.add_node(3, cpus=4)
    moved = ("s1", "controller", "j1buffer", "j1g1", "j1w1")
    with timed("moving"):
        network.until("all have moved", lambda: all(len(run.lives(role)) == 2 for role in moved))
        run.until_updates_arrive(clusters=1)

    assert {run.lives(role)[1][0] for role in moved} == {"10.9.0.3"}
    assert len(run.lives("j1server")) == 1
    assert "(raylet)" not in run.said
    (target,) = json.loads((run.folder / "targets/j1w1.olaf.json").read_text())[0]["targets"]
    assert target.startswith("10.9.0.3:")
    assert "training_loss" in head.run(["python", "-c", FETCH, f"http://{target}/metrics"])
    assert run.interrupt() == 130
    network.until("no role is left", lambda: not roles_on(head) + roles_on(second))
    assert "olaf-" not in second.run(f"ls {second.private}")


@pytest.mark.slow
def test_a_lost_nodes_worker_is_admitted_from_another_and_with_none_left_the_run_ends(
    network, cluster
):
    cluster.start_head(cpus=2, edge=1)
    first, second = (cluster.add_node(number, cpus=1) for number in (2, 3))
    scaling = "scaling = { resources.switch.edge = 1, patience = '30s' }\n"
    run = Training(network, cluster.head, ENDLESS + scaling, f"--address={ADDRESS}")
    run.until_updates_arrive(clusters=1)
    if roles_on(second):
        first, second = second, first

    cluster.lose(first)
    with timed("replacing the worker"):
        network.until("the worker has moved", lambda: len(run.lives("j1w1")) == 2)
        run.until_updates_arrive(clusters=1)
    assert {ip for ip, _ in run.lives("j1w1")} == {"10.9.0.2", "10.9.0.3"}

    cluster.lose(second)
    assert network.exit_status(run.process) == 1
    assert "olaf: no node has had room for worker 1 on CartPole-v1 in 30 s" in run.said
    assert len(run.lives("s1")) == 1
    network.until("no role is left", lambda: not roles_on(cluster.head))


@pytest.mark.slow
def test_generators_are_added_while_the_env_is_slow_and_removed_once_it_is_fast(network):
    host = machine(network, "alone")
    run = Training(network, host, ENDLESS + SCALING)

    def generators():
        return sum(" olaf role generator " in line for line in processes_on(host).values())

    network.until("the run has begun", run.job)
    with timed("growing"):
        network.until("there are three", lambda: generators() == 3)
    run.brake.unlink()
    with timed("shrinking"):
        network.until("there are fewer", lambda: generators() < 3)
    run.until_updates_arrive(clusters=1)

    assert run.interrupt() == 130
    print(re.findall(r".*generators, with.*", run.said))
    changes = re.findall(r"from (\d) to (\d) generators", run.said)
    assert changes[:3] == [("1", "2"), ("2", "3"), ("3", "2")]
    assert "starting it again" not in run.said
