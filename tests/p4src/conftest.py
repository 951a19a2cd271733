import pytest

from tests.p4src.scenes import block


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
