"""Fixtures for the tests that run on either switch. They import late, so other tests don't wait."""

import shutil
import signal
from contextlib import closing

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--switch",
        choices=["embedded", "bmv2"],
        default="embedded",
        help="the target that packet-level and controller tests run on",
    )


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and the processes that tests interrupt would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.getoption("--switch") == "bmv2" and not shutil.which("simple_switch_grpc"):
        raise pytest.UsageError(
            "--switch bmv2 needs simple_switch_grpc on PATH; "
            "install p4lang's behavioral-model, or leave the option out"
        )


@pytest.fixture
def target(request):
    """A blank switch. `target.address` serves P4Runtime, and `target.program` is what to load."""
    if request.config.getoption("--switch") == "bmv2":
        from tests.bench.bmv2 import Bmv2 as Target
    else:
        from tests.bench.embedded import Embedded as Target
    with closing(Target()) as blank:
        yield blank


@pytest.fixture
def make_bench(target):
    """Installs one switch of `bench_plan(**settings)` on the target."""
    from tests.bench import Bench, bench_plan

    def make(name="s1", **settings):
        bench = Bench(target, bench_plan(target, **settings), name)
        bench.install()
        return bench

    return make
