"""Follows docs/two-hosts.md: 100 ms round trip, MTU 1280, NAT, and clocks a day apart."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.deploy.network import cable, code_blocks, needs

pytestmark = [needs("nft"), pytest.mark.timeout(900)]

ONE_WAY_MS = 50
SERVER_IP = "203.0.113.10"
(EXPERIMENT,) = code_blocks("two-hosts.md", "toml")
AT_SERVER, AT_WORKERS, AFTERWARDS = (
    [line.removesuffix(" &") for line in block.splitlines()]
    for block in code_blocks("two-hosts.md", "sh")
)
# Ports are rewritten too, nothing unasked gets in, and a packet that was cut up is lost.
NAT = """
table ip router {
    chain fragments {
        type filter hook prerouting priority -450;
        ip frag-off & 0x3fff != 0 drop
    }
    chain through {
        type filter hook forward priority 0; policy drop;
        iifname "lan" accept
        ct state established,related accept
    }
    chain out {
        type nat hook postrouting priority 100;
        oifname "wan" masquerade random
    }
}
"""


@pytest.fixture
def sites(network):
    near, far = network.host("workers", clock_ahead_s=86_400), network.host("server")
    router = network.host("router")
    router.start(
        ["python", Path(__file__).with_name("long_link.py"), "wan", "far", f"{ONE_WAY_MS}"]
    )
    network.until("the link exists", lambda: router.attempt("ip link show far").returncode == 0)
    router.run(f"ip link set far netns {far.pid}")
    cable(near, "lan", router, "lan")
    near.run("ip address add 192.168.1.5/24 dev lan")
    near.run("ip route add default via 192.168.1.1")
    router.run("ip address add 192.168.1.1/24 dev lan")
    for host, device, ip in ((router, "wan", "203.0.113.1"), (far, "far", SERVER_IP)):
        host.run(f"ip address add {ip}/24 dev {device}")
        host.run(f"ip link set {device} mtu 1280 up")
    router.run(["sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward"])
    router.run("nft -f -", input=NAT)
    return near, far


def follow_the_page(network, sites, experiment):
    """Everything but the judge. Returns the workers' processes."""
    near, far = sites
    (far.folder / "wan.toml").write_text(experiment)
    plan, server, _ = AT_SERVER
    far.run(plan)
    far.start(server)
    shutil.copy(far.folder / "runs/wan/plan.json", near.folder)
    started = [near.start(command) for command in AT_WORKERS]
    return [process for process in started if "worker" in process.args]


def judge_to_the_end(network, far, workers):
    network.lasting = [process for process in network.lasting if process not in workers]
    assert network.exit_status(far.start(AT_SERVER[-1])) == 0, network.all_logs()
    assert [network.exit_status(worker) for worker in workers] == [0, 0], network.all_logs()
    return json.loads((far.folder / "runs/wan/summary.json").read_text())


def mean_reward(far):
    return float(re.match(r"mean reward (\S+)", far.run(AFTERWARDS[0]))[1])


def is_well_under_way(status):
    """A stamp from the workers' own clock would make the age equal the silence, or never fall."""
    transits_ms = [c.aom.now_ms - c.silence.now_ms for c in status.clusters]
    return (
        (len(status.workers), len(transits_ms)) == (2, 1)
        and all(worker.patch_bytes > 20 * worker.catch_up_bytes for worker in status.workers)
        and all(0.8 * ONE_WAY_MS < transit_ms < 1000 for transit_ms in transits_ms)
    )


def test_training_crosses_a_long_narrow_link_and_a_nat(network, sites):
    _, far = sites
    # Any policy scores 5, so the run ends when this test starts the judge.
    workers = follow_the_page(network, sites, EXPERIMENT.replace("= 475", "= 5\neval_episodes = 2"))
    with far.server_at(f"{SERVER_IP}:7400") as status:
        network.until("training is under way", lambda: (now := status()) and is_well_under_way(now))

    summary = judge_to_the_end(network, far, workers)

    server = summary["jobs"]["CartPole-v1"]["server"]
    assert server["counts"]["applied"] > 100
    assert "corrupt" not in server["counts"]
    assert all(w["hashes_matched"] and not w["hashes_mismatched"] for w in server["workers"])
    assert summary["udp_share"] > 0.9
    assert summary["silence_ms"] < summary["aom_ms"] < 60_000
    assert summary["switch"]["departed"] > 0
    assert (far.folder / "runs/wan/checkpoints/CartPole-v1/best.safetensors").exists()
    assert mean_reward(far) >= 5


@pytest.mark.slow
def test_cartpole_reaches_475_across_it(network, sites):
    _, far = sites
    summary = judge_to_the_end(network, far, follow_the_page(network, sites, EXPERIMENT))
    assert summary["eval_reward"] >= 475
    assert summary["udp_share"] > 0.9
    assert mean_reward(far) > 400
