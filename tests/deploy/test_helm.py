"""The Helm chart as text. test_kubernetes.py runs it."""

import json
import socket
from dataclasses import replace

import pytest
import yaml

from olaf.experiments.configuration import layered
from olaf.launch import kubernetes
from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import InputError
from olaf_core.plan import Plan
from tests.deploy import chart
from tests.deploy.chart import CHART, ROLE, WORKLOADS, helm, of_kind, pod_spec, render, workload
from tests.live import EXAMPLES

TENANTS = """
[[jobs]]
generators = 3
scaling = { min_generators = 2, max_generators = 9 }

[[jobs]]
name = "second"
clusters = [{ workers = 3 }, {}]
generators = 2
buffer.url = "rediss://queue.example:6380/1"
generation.source = "store"
server.store = "s3://models/second"
"""
EVERYTHING = {
    "experiment": TENANTS,
    "image": {"tag": "1.10", "pullSecrets": [{"name": "registry"}]},
    "secrets": {"tls": "certificate", "environment": "passwords"},
    "env": {"AWS_REGION": "eu"},
    "volumes": [{"name": "levels", "configMap": {"name": "levels"}}],
    "volumeMounts": [{"name": "levels", "mountPath": "/levels"}],
    "storage": {"className": "fast"},
    "worker": {"resources": {"limits": {"nvidia.com/gpu": 1}}, "nodeSelector": {"pool": "gpu"}},
    "autoscaler": {"metric": "demand"},
    "networkPolicy": {"storePort": 9000},
    "podMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
}
BARE = {
    "experiment": TENANTS,
    "storage": {"existingClaim": "mine"},
    "networkPolicy": {"enabled": False},
}
SERVICE_IPS = {"run-server": "10.96.0.1", "run-switch": "10.96.0.2", "run-j1-buffer": "10.96.0.3"}


@pytest.fixture(scope="module")
def everything():
    return render(**EVERYTHING)


def planning_arguments(objects, role):
    (planner,) = pod_spec(objects, role)["initContainers"]
    return [chart.expanded(word, {}) for word in planner["args"]]


def planned(objects, role, folder, monkeypatch):
    """Runs the pod's init container with `folder` for its volumes."""
    monkeypatch.setattr(socket, "gethostbyname", SERVICE_IPS.__getitem__)
    for name in ("data", "experiment"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (config,) = of_kind(objects, "ConfigMap")
    (folder / "experiment/experiment.toml").write_text(config["data"]["experiment.toml"])
    kubernetes.main([w.replace("/olaf/", f"{folder}/") for w in planning_arguments(objects, role)])
    return Plan.load(folder / "data/run/plan.json")


def test_helm_finds_nothing_to_lint():
    for values in ({}, EVERYTHING):
        done = helm("lint", "--strict", **values)
        assert done.returncode == 0, done.stdout


def assert_valid(objects, version):
    from kubernetes_validate import validate

    for each in objects:
        if each["kind"] != "PodMonitor":  # Its schema comes with the Prometheus operator.
            validate(each, version, strict=True)


def test_every_object_fits_the_oldest_supported_schema_strictly(everything):
    assert ">=1.29.0" in (CHART / "Chart.yaml").read_text()
    assert_valid(everything, "1.29")


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.29", "1.36"])
@pytest.mark.parametrize("values", [{}, EVERYTHING, BARE], ids=["default", "everything", "bare"])
def test_other_values_fit_the_schemas_too(values, version):
    assert_valid(render(**values), version)


def test_every_pod_gets_one_plan_whose_addresses_are_the_services(
    everything, tmp_path, monkeypatch
):
    roles = ("server", "worker", "switch")
    server, worker, switch = (planned(everything, r, tmp_path / r, monkeypatch) for r in roles)
    assert server == worker
    assert switch.sites.switches["s1"].access.ip == "0.0.0.0"
    assert switch.model_copy(update={"sites": server.sites}) == server

    served = {
        (port["protocol"], f"{SERVICE_IPS[name]}:{port['port']}")
        for service in of_kind(everything, "Service")
        for name in [service["metadata"]["name"]]
        for port in service["spec"]["ports"]
    }
    sockets = [server.sites.switches["s1"].access, *(s.address for s in server.sites.servers)]
    endpoints = [e for site in server.sites.servers for e in (site.grpc, site.buffer) if e]
    assert served == {("UDP", f"{a.ip}:{a.udp_port}") for a in sockets} | {
        ("TCP", endpoint) for endpoint in endpoints
    }
    assert [job["spec"]["completions"] for job in of_kind(everything, "Job")] == [4, 5]


def test_a_new_server_pod_keeps_the_checkpoints_even_of_a_finished_run(tmp_path, monkeypatch):
    objects = render(experiment="[[jobs]]\nmax_steps = 100")
    first = planned(objects, "server", tmp_path, monkeypatch)
    path = tmp_path / "data/run/checkpoints/CartPole-v1/last.safetensors"
    replace(Checkpoint.load(path), env_steps=128).save(path)
    assert planned(objects, "server", tmp_path, monkeypatch) == first

    upgraded = render(experiment="[[jobs]]\nmax_steps = 900")
    second = planned(upgraded, "server", tmp_path, monkeypatch)
    assert (second.experiment.jobs[0].max_steps, Checkpoint.load(path).env_steps) == (900, 128)
    assert second.run_id != first.run_id
    names = {workload(each, "worker")["metadata"]["name"] for each in (objects, upgraded)}
    assert len(names) == 2


def test_a_second_install_of_the_same_file_is_another_run(everything, tmp_path, monkeypatch):
    first = planned(everything, "worker", tmp_path, monkeypatch)
    monkeypatch.setitem(SERVICE_IPS, "run-switch", "10.96.7.7")
    assert planned(everything, "worker", tmp_path, monkeypatch).run_id != first.run_id


@pytest.mark.parametrize(
    "text",
    [
        (EXAMPLES / "cartpole.toml").read_text(),
        (EXAMPLES / "two_jobs.toml").read_text(),
        '\ufeff[[jobs]]\r\nenv = "mine:Team/Maze-v0"\r\nclusters = 3\r\nworkers = "1"\r\n',
        "seed = 1",
    ],
    ids=["cartpole", "two jobs", "saved on Windows", "no job"],
)
def test_the_chart_counts_what_the_schema_does(text, tmp_path):
    (tmp_path / "file.toml").write_bytes(text.encode())
    experiment = layered(tmp_path / "file.toml", {})
    read = json.loads(planning_arguments(render(experiment=text), "worker")[-1].partition("=")[2])
    kubernetes.check_reading(experiment, read)
    with pytest.raises(InputError, match="but the chart read"):
        kubernetes.check_reading(experiment, [read[0] | {"workers": 99}, *read[1:]])


def test_users_values_stay_text():
    odd = "a b; $(HOME) $$ `c` 'd' {{ .Release.Name }} #e\nf: g"
    text = f"# no\n[[jobs]]\nenv = {json.dumps(odd.replace(':', ''))}\n"
    objects = render("1.5", experiment=text, env={"NOTE": odd, "ON": "true"})
    (worker,) = pod_spec(objects, "worker")["containers"]
    known = {"HOME": "expanded"}
    assert worker["command"] == ["olaf", "role", "worker"]
    assert f"--job={odd.replace(':', '')}" in [chart.expanded(w, known) for w in worker["args"]]
    variables = {v["name"]: chart.expanded(v.get("value", ""), known) for v in worker["env"]}
    assert (variables["NOTE"], variables["ON"]) == (odd, "true")
    assert of_kind(objects, "ConfigMap")[0]["data"]["experiment.toml"] == text
    assert all(s["metadata"]["name"].startswith("olaf-") for s in of_kind(objects, "Service"))


@pytest.mark.parametrize(
    ("flags", "values"),
    [
        (["--set=image.tag=20261229,env.BIG=20261229,env.OMP_NUM_THREADS=0,env.ON=false"], {}),
        (
            [],
            {
                "image": {"tag": 20261229},
                "env": {"BIG": 20261229, "OMP_NUM_THREADS": 0, "ON": False},
            },
        ),
    ],
)
def test_whole_numbers_become_their_digits(flags, values):
    objects = filter(None, yaml.safe_load_all(helm("template", "run", *flags, **values).stdout))
    (worker,) = pod_spec(objects, "worker")["containers"]
    variables = {v["name"]: v.get("value") for v in worker["env"]}
    assert worker["image"].endswith(":20261229")
    assert [variables[n] for n in ("BIG", "OMP_NUM_THREADS", "ON")] == ["20261229", "0", "false"]


@pytest.mark.parametrize(
    ("device", "limits", "is_warned"),
    [("cuda", {}, True), ("cuda", {"nvidia.com/gpu": 1}, False), ("cpu", {}, False)],
)
def test_workers_on_cuda_that_ask_for_no_gpu_get_a_warning(device, limits, is_warned):
    experiment, worker = f'[[jobs]]\ndevice = "{device}"', {"resources": {"limits": limits}}
    said = helm("template", "run", experiment=experiment, worker=worker).stdout
    assert "kind: Job" in said
    assert ("ask for no GPU" in said) == is_warned


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"experiment": "examples/cartpole.toml"}, "--set-file"),
        ({"experiment": (EXAMPLES / "tree.toml").read_text()}, "the chart runs one switch"),
        ({"experiment": '[[jobs]]\nbuffer.url = "redis://a:hunter2@b"'}, "no user, password"),
        ({"experiment": '[[jobs]]\ngeneration.source = "store"'}, "use an s3:// store"),
        ({"worker": {"replicas": 3}}, "replicas"),
        ({"worker": {"resources": {"limit": {"cpu": 2}}}}, "'limit'"),
        ({"server": {"resources": {"limits": {"cpus": 2}}}}, "cpus"),
        ({"image": {"tag": 1.1}}, "tag"),
        ({"autoscaler": {"metric": "memory"}}, "demand"),
    ],
)
def test_what_cannot_work_is_refused_before_it_is_installed(values, complaint):
    done = helm("template", "run", **values)
    assert done.returncode != 0
    assert complaint in done.stderr
    assert "hunter2" not in done.stderr


def test_every_container_is_confined_bounded_and_given_the_secrets(everything):
    for each in of_kind(everything, *WORKLOADS):
        pod = each["spec"]["template"]["spec"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert not pod["automountServiceAccountToken"]
        for container in pod["initContainers"] + pod["containers"]:
            assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
            assert {"cpu", "memory"} <= container["resources"]["requests"].keys()
            assert container["envFrom"] == [{"secretRef": {"name": "passwords"}}]
            assert {m["name"] for m in container["volumeMounts"]} == {
                v["name"] for v in pod["volumes"]
            }
        ports = [port["name"] for c in pod["containers"] for port in c["ports"]]
        (monitor,) = of_kind(everything, "PodMonitor")
        assert set(ports) <= {e["port"] for e in monitor["spec"]["podMetricsEndpoints"]}
        assert len(set(ports)) == len({c["name"] for c in pod["containers"]})


def test_an_upgrade_needs_no_room_for_old_and_new_pods_at_once(everything):
    strategies = [each["spec"].get("strategy") for each in of_kind(everything, "Deployment")]
    assert strategies == [{"type": "Recreate"}] * 4


def test_no_probe_ends_a_slow_env_before_its_hang_timeout(everything):
    asking = {
        container["command"][-1]: container["livenessProbe"].get("httpGet", {}).get("path")
        for each in of_kind(everything, *WORKLOADS)
        for container in each["spec"]["template"]["spec"]["containers"]
    }
    assert (asking.pop("worker"), asking.pop("generator")) == (None, None)
    assert set(asking.values()) == {"/healthz"}


def test_only_generators_go_on_spot_nodes_and_only_workers_on_trainers(everything):
    def tolerating(key):
        return {
            each["metadata"]["labels"][ROLE]
            for each in of_kind(everything, *WORKLOADS)
            if key in [t["key"] for t in each["spec"]["template"]["spec"]["tolerations"]]
        }

    assert (tolerating("olaf/spot"), tolerating("olaf/trainer")) == ({"generator"}, {"worker"})


def test_the_autoscaler_owns_the_count_of_the_job_that_asks_for_one(everything):
    (scaler,) = (each["spec"] for each in of_kind(everything, "HorizontalPodAutoscaler"))
    counts = {
        d["metadata"]["name"]: d["spec"].get("replicas") for d in of_kind(everything, "Deployment")
    }
    assert (scaler["minReplicas"], scaler["maxReplicas"]) == (2, 9)
    assert counts[scaler["scaleTargetRef"]["name"]] is None
    assert counts["run-j2-generator"] == 2


def test_the_claim_outlives_the_release_unless_told_otherwise(everything):
    def annotations(objects):
        return [c["metadata"].get("annotations") for c in of_kind(objects, "PersistentVolumeClaim")]

    assert annotations(everything) == [{"helm.sh/resource-policy": "keep"}]
    assert annotations(render(storage={"keep": False})) == [None]
    assert annotations(render(**BARE)) == []


def test_only_dns_redis_and_the_store_are_reached_outside_the_release(everything):
    leaving = chart.permissions(everything, "egress")
    assert {(role, port) for role, peer, _, port in leaving if not peer and port != 53} == {
        *((role, 6380) for role in ("worker", "generator", "server")),
        *((role, 9000) for role in ("generator", "server")),
    }
    entering = chart.permissions(everything, "ingress")
    assert {(peer, role, *rest) for role, peer, *rest in entering if peer != "scraper"} == {
        flow for flow in leaving if flow[1]
    }


def test_the_page_names_every_value():
    page = (CHART.parents[2] / "docs/kubernetes.md").read_text()
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert [name for name in values if f"`{name}" not in page] == []
