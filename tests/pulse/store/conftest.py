"""Stores to test on: a folder, and SeaweedFS on loopback. Only outside CI may `weed` be missing."""

import os
import socket
import time
from contextlib import suppress
from importlib.util import find_spec
from uuid import uuid4

import pytest

from olaf_pulse.store import StoreError
from olaf_pulse.store.store import Store
from tests.servers import S3_KEYS, missing, s3_server


@pytest.fixture(autouse=True)
def _no_settings_of_the_user(monkeypatch, tmp_path):
    """An S3 client that is given no server, or that looks for keys, finds a closed port of ours."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "PULSE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


@pytest.fixture(scope="session")
def s3_client():
    if not find_spec("obstore"):
        missing("the s3 extra")


@pytest.fixture(scope="session")
def seaweed(s3_client, tmp_path_factory):
    """The address of its S3 service."""
    with s3_server(tmp_path_factory.mktemp("seaweed")) as address:
        yield address


@pytest.fixture
def s3_url(seaweed, monkeypatch):
    for name, value in {**S3_KEYS, "AWS_ENDPOINT_URL": seaweed}.items():
        monkeypatch.setenv(name, value)
    for _ in range(100):  # The first write makes the bucket, once a volume is ready.
        with suppress(StoreError):
            Store("s3://models/ready").mark()
            return f"s3://models/{uuid4().hex}/run"
        time.sleep(0.2)
    pytest.fail("SeaweedFS takes no writes")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(params=["folder", "s3"])
def any_store(request):
    if request.param == "folder":
        return request.getfixturevalue("store")
    return Store(request.getfixturevalue("s3_url"))
