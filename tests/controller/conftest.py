from contextlib import closing

import pytest

from tests.bench import Bench, bench_plan
from tests.controller.support import RosterServer, saved


@pytest.fixture
def server():
    with closing(RosterServer()) as stand_in:
        yield stand_in


@pytest.fixture
def bench(target, server):
    """Two clusters of two workers. Nothing is installed."""
    return Bench(target, server.serving(bench_plan(target, queue={"window": 1})))


@pytest.fixture
def path(bench, tmp_path):
    """The bench's plan.json."""
    return saved(bench.plan, tmp_path)
