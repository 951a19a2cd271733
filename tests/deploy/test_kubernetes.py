"""Runs the chart's own commands and probes, behind its Services and its network policies."""

import json
import secrets

import pytest
import trustme

from olaf_core.checkpoint import Checkpoint
from tests.deploy.chart import render
from tests.deploy.cluster import Cluster
from tests.deploy.network import needs

pytestmark = [needs("nft", "conntrack"), pytest.mark.slow, pytest.mark.timeout(1500)]
EXPERIMENT = """
[[jobs]]
env = "CartPole-v1"
max_steps = 5_000_000
clusters = 1
workers = 1
generators = 1
server.checkpoint_every = "1000s"

[topology]
bottleneck = "4mbit"
"""
ROLES = ("worker", "generator", "buffer", "switch", "server")
STOPPED = {"judge": 130, "worker": 143}


def cluster_for(network, experiment):
    authority = trustme.CA()
    issued = authority.issue_cert("olaf")
    pems = authority.cert_pem, issued.cert_chain_pems[0], issued.private_key_pem
    keys = dict(
        zip(("ca.crt", "tls.crt", "tls.key"), (p.bytes().decode() for p in pems), strict=True)
    )
    objects = render(experiment=experiment, secrets={"tls": "keys", "environment": "words"})
    return Cluster(network, objects, {"keys": keys, "words": {"OLAF_SECRET": secrets.token_hex()}})


def await_probes(network, pods):
    for pod in pods.values():
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            network.until(f"{pod.role} passes its {probe}", lambda p=pod, n=probe: p.passes(n))


def await_training(network, pods):
    """Until the pods that run now have all had a part in an update."""
    applied = 'olaf_server_segments_total{olaf_job="CartPole-v1",outcome="applied"}'
    await_probes(network, pods)
    before = pods["server"].samples("j1-server")[applied]
    network.until("it trains", lambda: pods["server"].samples("j1-server")[applied] > before + 50)


def test_pods_train_through_their_services_and_go_on_when_replaced(network):
    cluster = cluster_for(network, EXPERIMENT.replace("clusters", "target_reward = 501\nclusters"))
    pods = {role: cluster.start(role) for role in ("switch", "buffer", "generator")}
    network.until("the generator runs", lambda: pods["generator"].passes("startupProbe"))
    assert not pods["generator"].passes("readinessProbe")
    pods |= {role: cluster.start(role) for role in ("server", "worker")}
    await_training(network, pods)

    packets = cluster.packets()
    assert packets.pop("refused") == 0
    assert [flow for flow, count in packets.items() if not count] == []
    assert not pods["generator"].reaches(pods["server"].ip, 9464)
    assert pods["generator"].reaches(pods["server"].ip, 7400)

    saved = network.folder / "run-run/run/checkpoints/CartPole-v1/last.safetensors"
    assert Checkpoint.load(saved).version == 0
    for role in ("server", "switch", "worker"):
        statuses = pods[role].terminate()
        assert statuses == {name: STOPPED.get(name, 0) for name in statuses}, network.all_logs()
        assert Checkpoint.load(saved).version > 0
        pods[role] = cluster.start(role)
        await_training(network, pods)
    for role in ("generator", "buffer"):
        assert pods[role].terminate() == {role: 0}


def test_a_finished_job_ends_its_workers_and_stays_finished(network):
    cluster = cluster_for(network, EXPERIMENT)
    pods = {role: cluster.start(role) for role in reversed(ROLES)}
    assert network.exit_status(pods.pop("worker").processes["worker"]) == 0
    summary = network.folder / "run-run/run/summary.json"
    written = network.until("the judge sums up", lambda: summary.exists() and summary.read_text())
    assert json.loads(written)["eval_reward"] >= 475
    await_probes(network, pods)

    assert pods["server"].terminate() == {"judge": 0, "j1-server": 0}
    pods["server"] = cluster.start("server")
    await_probes(network, pods)
    finished = 'olaf_job_finished{olaf_job="CartPole-v1"}'
    network.until("it is done", lambda: pods["server"].samples("j1-server")[finished])
    assert summary.read_text() == written
    assert all(set(pod.terminate().values()) == {0} for pod in pods.values())
