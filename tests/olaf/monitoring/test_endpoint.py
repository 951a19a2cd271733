import json
import time
from contextlib import ExitStack
from threading import Event, Thread

import pytest

from olaf.launch.ports import free_ports
from olaf.monitoring.endpoint import parse_address, role_registry, serving
from olaf.monitoring.roles import endpoint, watch_server, watch_worker
from olaf_core import health, metrics
from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import InputError
from olaf_core.plan import loopback_sites
from olaf_ps.role import run_server
from olaf_ps.server import ParameterServer
from tests.planned import plan_of, random_model
from tests.scraping import get, samples, until


@pytest.fixture
def address():
    with serving("0", role_registry("worker")) as (host, port):
        yield f"{host}:{port}"


def test_a_role_that_lacks_a_peer_is_alive_but_not_ready(address):
    assert get(address, "/readyz") == (503, "it is starting or stopping\n")
    peers = []
    with health.ready_if(lambda: bool(peers), "no server answers"):
        assert get(address, "/healthz") == (200, "ok\n")
        assert get(address, "/readyz") == (503, "no server answers\n")
        assert samples(address)['olaf_ready{role="worker"}'] == 0
        peers.append("server")
        assert get(address, "/readyz?verbose") == (200, "ok\n")
        assert samples(address)['olaf_ready{role="worker"}'] == 1


def test_work_that_overruns_fails_both_probes_until_it_ends(address):
    with health.ready_if(lambda: True, ""), health.working("the learner", 3600):
        with health.working("the env", 0.001):
            time.sleep(0.002)
            assert get(address, "/healthz") == (503, "the env is stuck\n")
            assert get(address, "/readyz") == (503, "the env is stuck\n")
            assert samples(address)['olaf_alive{role="worker"}'] == 0
        assert get(address, "/healthz")[0] == get(address, "/readyz")[0] == 200


def test_another_path_is_told_the_right_ones(address):
    assert get(address, "/") == (404, "ask for /metrics, /healthz or /readyz\n")


def test_a_port_in_use_is_refused_in_one_line(address):
    with pytest.raises(InputError, match="cannot listen"), serving(address, role_registry("x")):
        pass


@pytest.mark.parametrize("text", ["9464", ":9464", " 127.0.0.1:9464 "])
def test_a_port_alone_is_on_loopback(text):
    assert parse_address(text) == ("127.0.0.1", 9464)


@pytest.mark.parametrize("text", ["localhost", "65536", "-1", "[::1]:80", "http://a:1", "é:1", "²"])
def test_what_is_no_address_is_refused(text):
    with pytest.raises(InputError, match="is not an IPv4 host and a port"):
        parse_address(text)


def test_a_worker_is_found_by_its_file_and_reports_only_what_came_while_it_served(tmp_path):
    metrics.record_lesson(1000, 9.0, 1.0)
    with ExitStack() as stack:
        collect = watch_worker(plan_of(), 'a "job"', stack)
        stack.enter_context(endpoint("0", "worker", collect, tmp_path, "j1w1"))
        metrics.record_lesson(64, 0.5, 0.01)
        metrics.record_batch([0.02, 0.2], [0, 3])
        (group,) = json.loads((tmp_path / "targets/j1w1.olaf.json").read_text())
        found = samples(*group["targets"])
    job = 'olaf_job="a \\"job\\""'
    assert group["labels"] == {"run": tmp_path.name, "instance": "j1w1"}
    assert found[f"olaf_samples_total{{{job}}}"] == 64
    assert found[f"olaf_training_loss{{{job}}}"] == 0.5
    assert found[f'olaf_trajectory_age_seconds_bucket{{le="0.025",{job}}}'] == 1
    assert found[f"olaf_trajectory_version_lag_sum{{{job}}}"] == 3
    assert not list((tmp_path / "targets").iterdir())


def test_a_server_whose_packet_loop_hangs_fails_its_liveness(address, tmp_path, monkeypatch):
    stop, path = Event(), tmp_path / "last.safetensors"
    with ExitStack() as stack:
        plan = plan_of()
        plan = plan.model_copy(update={"sites": loopback_sites(plan.experiment, free_ports(stack))})
        watch_server(plan, "CartPole-v1", stack)
        assert get(address, "/healthz")[0] == 200
        assert get(address, "/readyz") == (503, "the server does not serve\n")

        Checkpoint.initial(random_model(plan.shapes[0])).save(path)
        server = Thread(target=run_server, args=(plan.jobs[0], path, stop))
        server.start()
        stack.callback(server.join)
        stack.callback(stop.set)
        until(lambda: get(address, "/readyz")[0] == 200)

        monkeypatch.setattr(ParameterServer, "poll", lambda *_: stop.wait() and [])
        until(lambda: get(address, "/healthz") == (503, "the server has stopped answering\n"))
