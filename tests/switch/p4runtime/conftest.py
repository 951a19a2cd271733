import contextlib

import pytest

from tests.switch.p4runtime import targets
from tests.switch.p4runtime.client import Client


@pytest.fixture
def target_name(request):
    return request.config.getoption("--switch")


@pytest.fixture
def target(target_name):
    """The address of a server with no program, and a function that passes a packet through."""
    with getattr(targets, target_name)() as address_and_exchange:
        yield address_and_exchange


@pytest.fixture
def connect(target):
    """Makes clients that have not yet bid."""
    address, exchange = target
    with targets.connect(address) as channel, contextlib.ExitStack() as clients:
        yield lambda: clients.enter_context(contextlib.closing(Client(channel, exchange)))


@pytest.fixture
def client(connect):
    """The primary of a switch that runs entities.p4."""
    primary = connect()
    primary.bid(10)
    primary.set_config()
    return primary


@pytest.fixture
def bmv2_differs(request, target_name):
    """From this call on, the test must fail on BMv2. Up to it, both servers must agree."""

    def expect_failure(how):
        if target_name == "bmv2":
            request.applymarker(pytest.mark.xfail(reason=f"BMv2 {how}", strict=True))

    return expect_failure


@pytest.fixture
def needs_stream_errors(target_name):
    if target_name == "bmv2":
        pytest.skip("BMv2 reports no stream errors by default, so the test would only time out")
