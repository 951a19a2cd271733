"""Runs docker-compose.yml's own commands and health checks on real BMv2, with no engine."""

import json
import shlex
import shutil
import subprocess
import tomllib

import pytest

from olaf.launch.bmv2 import BINARY, LOOP_INTERFACES, bmv2_command
from olaf_core.sites import ACCESS_PORT, UPLINK_PORT
from tests.deploy.engine import WORKDIR, Engine, read_compose_file
from tests.deploy.network import REPO, needs

pytestmark = pytest.mark.timeout(900)
needs_bmv2 = needs(BINARY, "ethtool", "tc")
SITES = tomllib.loads((REPO / "deploy/compose/sites.toml").read_text())


def compose_command():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version"], capture_output=True, text=True)
            if version.stdout.startswith("Docker Compose"):  # The first one had no capitals.
                return command
    pytest.skip("needs Docker Compose")


def test_compose_accepts_the_file():
    command = [*compose_command(), "--profile=generators", "config", "--format=json"]
    result = subprocess.run(command, cwd=REPO, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    for name, service in read_compose_file()["services"].items():
        resolved = json.loads(result.stdout)["services"][name]
        assert resolved["command"] == shlex.split(service["command"])
        assert not {"ports", "privileged"} & resolved.keys()


def test_bmv2_starts_as_it_does_everywhere_else():
    interfaces = {UPLINK_PORT: "to-server", ACCESS_PORT: "to-workers", **LOOP_INTERFACES}
    command = shlex.split(read_compose_file()["services"]["switch"]["command"])
    assert command == bmv2_command(interfaces, SITES["switches"]["s1"]["grpc"])


def test_the_image_gets_every_package_and_works_where_the_volumes_are():
    build = tomllib.loads((REPO / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    tops = {package.split("/")[0] for package in build["targets"]["wheel"]["packages"]}
    assert {f"!{top}" for top in tops} <= set((REPO / ".dockerignore").read_text().split())
    assert f"WORKDIR {WORKDIR.rstrip('/')}\n" in (REPO / "deploy/Dockerfile").read_text()


def made_brief(experiment):
    """Any policy scores 5, so a judge ends the run at once. Short rollouts crowd the link."""
    return experiment.replace("= 475", "= 5\neval_episodes = 2").replace("= 256", "= 16")


def has_applied_merges(status):
    counts = status.counts if status else {}
    return counts.get("contributions", 0) > counts.get("applied", 0) > 50


def judge_to_the_end(network, engine):
    ending = [process for name in ("worker", "generator") for _, process in engine.containers[name]]
    network.lasting = [process for process in network.lasting if process not in ending]
    engine.up("judge")
    engine.wait("judge")
    engine.wait("worker")
    engine.wait("generator")
    return json.loads((network.folder / "run/summary.json").read_text())


@needs_bmv2
def test_the_services_train_on_bmv2_and_take_in_a_further_worker(network):
    engine = Engine(network, made_brief)
    engine.services["worker"]["scale"] = 1
    engine.up("worker")
    engine.await_health("worker")
    assert not engine.is_healthy("worker", engine.container("worker"))

    engine.add("plan")  # `docker compose up --scale` runs it again.
    engine.wait("plan")
    engine.add("worker")
    engine.await_health("worker")
    with engine.container("judge").server_at(SITES["servers"][0]["grpc"]) as status:
        network.until("merged updates are applied", lambda: has_applied_merges(status()))
    summary = judge_to_the_end(network, engine)

    server = summary["jobs"]["CartPole-v1"]["server"]
    assert summary["switch"]["merged"] > 0
    assert "corrupt" not in server["counts"]
    assert len(server["workers"]) == 2
    assert all(w["patch_bytes"] and not w["hashes_mismatched"] for w in server["workers"])
    ((link, _),) = engine.containers["link"]
    assert link.run("tc qdisc").count("rate 1Mbit") == 2


@needs_bmv2
@pytest.mark.slow
def test_the_services_reach_475(network):
    engine = Engine(network, lambda file: file)
    engine.up("worker")
    assert judge_to_the_end(network, engine)["eval_reward"] >= 475


@needs(BINARY, "ethtool", "tc", "valkey-server", "valkey-cli")
@pytest.mark.slow
def test_the_generators_profile_reaches_475_through_valkey(network):
    engine = Engine(network, lambda file: file, OLAF_CONFIG="./deploy/compose/generators.toml")
    engine.up("generator")
    engine.await_health("generator")
    assert not engine.is_healthy("generator", engine.container("generator"))
    engine.up("worker")
    summary = judge_to_the_end(network, engine)

    assert summary["eval_reward"] >= 475
    ((valkey, _),) = engine.containers["valkey"]
    totals = valkey.run("valkey-cli -h 10.177.3.4 keys *:totals").strip()
    assert int(valkey.run(f"valkey-cli -h 10.177.3.4 hget {totals} acknowledged")) > 0
