"""deploy/monitoring, with a real Prometheus."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import pytest
import yaml

from tests.deploy.engine import read_compose_file
from tests.deploy.network import REPO
from tests.live import LiveRun
from tests.scraping import get, samples, targets, until
from tests.servers import free_ports, missing, redis_server

FOLDER = REPO / "deploy/monitoring"
RULES = [
    rule
    for group in yaml.safe_load((FOLDER / "rules.yml").read_text())["groups"]
    for rule in group["rules"]
]
PANELS = json.loads((FOLDER / "dashboard.json").read_text())["panels"]
VARIABLES = {"$run": "monitored", "$job": "CartPole-v1", "$__rate_interval": "1m"}
# A slow link keeps the run cheap, and no policy reaches this target.
ENDLESS = ["CartPole-v1", "--clusters=1", "--workers=1", "--generators=1", "--bottleneck=2mbit"]
ENDLESS += ["--target-reward=501", "--max-steps=1000000000", "--metrics"]


def promtool(*arguments, **options):
    program = shutil.which("promtool") or missing("`promtool` on PATH")
    done = subprocess.run([program, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def prometheus(tree):
    """With the shipped config, but quicker. Gives a function that runs a query."""
    program = shutil.which("prometheus") or missing("`prometheus` on PATH")
    config = shutil.copytree(FOLDER, tree / "deploy/monitoring") / "prometheus.yml"
    config.write_text(config.read_text().replace(": 5s", ": 1s"))
    address = f"127.0.0.1:{free_ports(1)[0]}"
    flags = [f"--config.file={config}", f"--web.listen-address={address}", "--log.level=error"]

    def query(text):
        with suppress(ConnectionError):
            status, body = get(address, f"/api/v1/query?{urlencode({'query': text})}")
            assert status in (200, 503), body
            return json.loads(body)["data"]["result"] if status == 200 else []
        return []

    with subprocess.Popen([program, *flags, f"--storage.tsdb.path={tree / 'data'}"]) as server:
        try:
            yield query
        finally:
            server.kill()


def test_promtool_accepts_the_configs_and_the_rules():
    promtool("check", "config", *FOLDER.glob("prometheus*.yml"))
    promtool("check", "rules", FOLDER / "rules.yml")


def test_every_alert_fires_for_its_fault_and_for_no_healthy_run():
    cases = REPO / "tests/deploy/alerts.yml"
    promtool("test", "rules", cases)
    alerts = {rule["alert"] for rule in RULES if "alert" in rule}
    assert set(re.findall(r"alertname: (\w+)", cases.read_text())) == alerts


def test_prometheus_under_compose_looks_for_every_role_where_it_serves():
    (scrape,) = yaml.safe_load((FOLDER / "prometheus-compose.yml").read_text())["scrape_configs"]
    (lookup,) = scrape["dns_sd_configs"]
    services = read_compose_file()["services"]
    roles = {name: s for name, s in services.items() if s["command"].startswith("olaf role")}
    assert set(lookup["names"]) == set(roles)
    for service in roles.values():
        assert f"OLAF_METRICS=0.0.0.0:{lookup['port']}" in service["environment"]
        assert "control" in service["networks"]
        assert "--metrics" not in service["command"]


def queries_that_must_answer():
    """An alert of a healthy run has no result, but each series that it reads has."""
    for panel in PANELS:
        for target in panel.get("targets", []):
            yield re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], target["expr"])
    for rule in RULES:
        yield from re.findall(r"\b(?:up|olaf(?!_job\b)[_:][\w:]+)(?:\{.*?\})?", rule["expr"])
        if "record" in rule:
            yield rule["record"]


def has_numbers(results):
    return results and all(result["value"][1] != "NaN" for result in results)


def test_prometheus_scrapes_every_role_and_answers_the_dashboard_and_the_alerts(tmp_path):
    out, unanswered = tmp_path / "runs/monitored", set(queries_that_must_answer())
    with LiveRun(out, *ENDLESS) as run, prometheus(tmp_path) as query:
        run.wait_for(lambda job: job["eval_reward"] is not None and job["counts"].get("applied"))
        addresses = targets(out)

        def is_all_answered():
            unanswered.difference_update([q for q in unanswered if has_numbers(query(q))])
            print("unanswered:", unanswered)
            return not unanswered

        until(is_all_answered)
        until(lambda: len(query("olaf_ready == 1")) == 7)
        roles = {result["metric"]["role"] for result in query("olaf_alive == 1")}
        assert roles == {"switch", "controller", "server", "buffer", "worker", "generator", "judge"}
        for rule in RULES:
            query(rule["expr"])  # It fails if Prometheus cannot match the series up.
        assert not query('ALERTS{alertstate="firing"}')
        assert query("olaf_samples_per_second > 0")
        assert query("olaf_learner_busy_share > 0 <= 1")

        page = (REPO / "docs/monitoring.md").read_text()
        for address in addresses.values():
            text = get(address, "/metrics")[1]
            promtool("check", "metrics", input=text)
            names = re.findall(r"# TYPE (olaf_\w+)", text)
            assert [name for name in names if f"`{name}`" not in page] == []
    assert not targets(out)


@pytest.mark.slow
def test_the_server_reports_redis_and_its_loss_makes_workers_unready_but_not_dead(tmp_path):
    out, job = tmp_path / "run", '{olaf_job="CartPole-v1"}'
    port = free_ports(1)[0]
    with LiveRun(out, *ENDLESS, f"--set=buffer.url=redis://127.0.0.1:{port}") as run:
        with redis_server(tmp_path, port=port):
            run.wait_for(lambda progress: progress["counts"].get("applied"))
            server, worker = (targets(out)[name] for name in ("j1server", "j1w1"))
            learnt = f'olaf_buffer_trajectories_total{job[:-1]},outcome="acknowledged"}}'
            until(lambda: samples(server).get(learnt))
            assert get(worker, "/readyz")[0] == 200
        until(lambda: samples(server)[f"olaf_buffer_up{job}"] == 0)
        until(lambda: get(worker, "/readyz") == (503, "the buffer does not answer\n"))
        assert get(worker, "/healthz")[0] == get(server, "/readyz")[0] == 200

        frozen, controller = run.children()["switch"], targets(out)["controller"]
        os.kill(frozen, signal.SIGSTOP)
        try:
            until(lambda: get(controller, "/readyz") == (503, "s1 runs no program\n"))
            assert get(controller, "/healthz")[0] == 200
        finally:
            os.kill(frozen, signal.SIGCONT)
        until(lambda: get(controller, "/readyz")[0] == 200)
