from contextlib import closing

import pytest

from tests.bench.embedded import Embedded
from tests.p4src.scenes import block


@pytest.fixture(scope="session")
def shared_embedded():
    with closing(Embedded()) as embedded:
        yield embedded


@pytest.fixture
def target(request):
    """Loading takes longer than most tests, so the embedded switch keeps its program.

    Its state is wiped here, and the controller brings its tables to each test's plan.
    """
    if request.config.getoption("--switch") == "bmv2":
        return request.getfixturevalue("target")
    embedded = request.getfixturevalue("shared_embedded")
    if embedded.switch.loaded:
        embedded.switch.clear_state()
    return embedded


@pytest.fixture
def live(make_bench):
    """Makes a bench whose servers have all been heard."""

    def make(*name, **settings):
        bench = make_bench(*name, **settings)
        for job in bench.plan.jobs:
            bench.server(job.number).heartbeat()
        return bench

    return make


@pytest.fixture
def blocked(live):
    """Makes a bench whose window of one is taken, so that whatever comes next has to wait."""

    def make(*name, queue=None, **settings):
        bench = live(*name, queue={"window": 1, **(queue or {})}, **settings)
        block(bench)
        bench.news()
        return bench

    return make
