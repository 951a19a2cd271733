"""The client against a real server, with a socket between them that stands in for the switch."""

import time
from contextlib import ExitStack, closing
from threading import Event, Lock, Thread

import numpy as np
import pytest

from olaf.launch.ports import free_ports
from olaf_core.checkpoint import Checkpoint
from olaf_core.clock import now_us
from olaf_core.errors import InputError
from olaf_core.experiment.files import validate
from olaf_core.model import ModelShape
from olaf_core.plan import loopback_sites, make_plan
from olaf_core.server_api import ServerClient, ServerUnreachableError
from olaf_core.udp import UdpSocket
from olaf_core.wire.layouts import OLAF
from olaf_ps.server import ParameterServer
from olaf_ps.service import Service, serving
from olaf_workers.client import Client
from tests.planned import random_model

SHAPE = ModelShape(640 * 20)


def relay(udp, server, lock, worker, stop):
    while not stop.is_set():
        udp.wait(server.wake_at_us - now_us())
        with lock:
            for datagram, _ in udp.arrivals_from(worker):
                head = OLAF.pack(**OLAF.unpack(datagram)._asdict() | {"epoch": 1})
                server.receive(head + datagram[OLAF.size :], now_us())
            udp.send(server.poll(now_us()), worker)


@pytest.fixture
def unstarted():
    experiment = validate({"topology": {"bottleneck": "10mbit"}}, "the test")
    with ExitStack() as stack:
        plan = make_plan(experiment, [SHAPE], loopback_sites(experiment, free_ports(stack)))
        job, worker, lock, stop = plan.jobs[0], plan.workers[0], Lock(), Event()
        server = ParameterServer(job, Checkpoint.initial(random_model(SHAPE)), 9)
        stack.enter_context(serving(Service(server, lock), job.site.grpc))
        udp = stack.enter_context(closing(UdpSocket(plan.sites.switches["s1"].access.socket)))
        address = plan.sites.workers[worker.name].socket
        thread = Thread(target=relay, args=(udp, server, lock, address, stop))
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        yield Client(plan, worker), server


@pytest.fixture
def pair(unstarted):
    client, server = unstarted
    with client:
        yield client, server


def until(is_done):
    deadline_s = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def test_while_the_caller_is_away_its_update_is_paced_out_and_new_versions_are_followed(pair):
    client, server = pair
    before = client.model().weights
    client.record(env_steps=7)
    assert client.send(np.ones(SHAPE.parameters))
    until(lambda: server.counts["applied"] == 20 and not server.trainer.has_news)
    until(lambda: client._session.follower.hash == server.trainer.history.newest.hash)
    until(lambda: server.checkpoint().env_steps == 7)
    assert (client.model().weights <= before).all()
    assert client.source == (9, server.trainer.history.newest.number)


@pytest.mark.parametrize(
    ("update", "reward", "fault"),
    [
        (np.full(SHAPE.parameters, np.nan), None, "NaN"),
        (np.ones(SHAPE.parameters), np.inf, "infinite"),
        (np.ones(7), None, "7 values"),
    ],
)
def test_an_unfit_update_is_not_sent_and_the_error_names_its_worker(pair, update, reward, fault):
    client, _ = pair
    client.model()
    with pytest.raises(InputError, match=f"worker 1 of cluster 1 was not sent: .*{fault}"):
        client.send(update, reward=reward)
    assert client._session.sender.updates_sent == 0


def test_a_catch_up_that_cannot_be_made_fails_the_caller(unstarted, monkeypatch):
    monkeypatch.setenv("OLAF_TLS_KEY", __file__)
    with unstarted[0] as client, pytest.raises(InputError, match="OLAF_TLS_CA"):
        client.model()


def test_a_worker_that_is_heard_but_cannot_fetch_soon_asks_about_tls(
    unstarted, monkeypatch, caplog
):
    def refuse(*_):
        raise ServerUnreachableError("no server answers")

    def stop_at_tls(record):
        if "OLAF_TLS_" in record.getMessage():
            stop.set()
        return True

    (client, _), stop = unstarted, Event()
    monkeypatch.setattr(ServerClient, "catch_up", refuse)
    with client, caplog.filtering(stop_at_tls):
        while not client._has_fetch_failed:
            time.sleep(0.01)
        monkeypatch.setattr("olaf_workers.client.WARN_AFTER_S", 0.01)
        assert client.wait_for_model(stop) is False
