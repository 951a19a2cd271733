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
def per_spec(target_name):
    """Picks the specification's answer, or the one that BMv2 gives instead."""
    return lambda answer, *, bmv2: bmv2 if target_name == "bmv2" else answer


@pytest.fixture
def not_on_bmv2(target_name):
    """Skips the rest of a test, for a stated way in which BMv2 differs."""
    return lambda reason: pytest.skip(f"BMv2 {reason}") if target_name == "bmv2" else None
