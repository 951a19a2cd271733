"""A buffer of each kind, which a test can open with its own settings, and restart."""

import os
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from threading import Event, Thread
from uuid import uuid4

import pytest

from olaf_workers.experience import BufferUnreachableError, open_buffer
from olaf_workers.experience.role import run_buffer
from tests.servers import REDIS_PROGRAMS, free_ports, missing, redis_server
from tests.workers.experience.samples import job_with, until


@pytest.fixture(autouse=True)
def _no_credentials_of_the_user(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OLAF_TLS_", "OLAF_REDIS_")):
            monkeypatch.delenv(name)


@contextmanager
def buffer_role(job):
    stop = Event()
    thread = Thread(target=run_buffer, args=(job, stop))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class Deployment(ExitStack):
    def __init__(self, kind, folder):
        super().__init__()
        self.kind, self.job = kind, None
        self._folder = folder
        [self._port] = free_ports(1)
        self._server = self.enter_context(ExitStack())

    def open(self, **settings):
        """Starts the server, for a job of one worker that learns from 100 steps at a time."""
        if self.kind != "memory":
            settings["url"] = f"redis://127.0.0.1:{self._port}"
        job = job_with(**{"ahead": 1000, **settings})
        site = job.site.model_copy(update={"buffer": f"127.0.0.1:{self._port}"})
        self.job = replace(job, site=site, run_id=uuid4().hex)
        self.start()
        return self.client()

    def client(self, **changes):
        return self.enter_context(open_buffer(replace(self.job, **changes)))

    def start(self, *flags):
        self._server.enter_context(
            buffer_role(self.job)
            if self.kind == "memory"
            else redis_server(self._folder, *flags, program=self.kind, port=self._port)
        )
        with open_buffer(self.job) as probe:
            until(probe.backlog, despite=BufferUnreachableError)

    def kill(self):
        self._server.close()


@pytest.fixture(scope="session")
def redis_client():
    if not find_spec("redis"):
        missing("the redis extra")


@pytest.fixture(params=["memory", *REDIS_PROGRAMS])
def deployment(request, tmp_path):
    if request.param != "memory":
        request.getfixturevalue("redis_client")
    with Deployment(request.param, tmp_path) as made:
        yield made
