"""One real `olaf train`, on the embedded switch, changed while it runs."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from olaf_controller import changes
from olaf_controller.connection import Connection
from olaf_controller.counters import CounterReader, total_of
from olaf_controller.peek import read_queue
from olaf_controller.survey import server_status
from olaf_core.plan import Plan
from olaf_core.program import Program
from tests.controller.support import admitted, change, eventually

ENDLESS = ["--target-reward=9999", "--max-steps=1000000000", "--set=server.learning_rate=1e-5"]
CONGESTED = ["--clusters=1", "--workers=2", "--bottleneck=300kbit", "--set=send.rule=always"]


class Live:
    def __init__(self, process, folder):
        self.process, self.folder, self.path = process, folder, folder / "run" / "plan.json"

    def until(self, condition):
        def unless_it_ended():
            assert self.process.poll() is None, self.output
            return condition()

        return eventually(unless_it_ended)

    @property
    def output(self):
        return (self.folder / "output").read_text()

    @property
    def server(self):
        return server_status(Plan.load(self.path).jobs[0])

    @property
    def address(self):
        return Plan.load(self.path).sites.switches["s1"].grpc

    def set(self, **settings):
        change(self.path, lambda plan: changes.set_queue(plan, settings))

    def growth(self, counter, by):
        """How much each counter grows, while one grows by so much."""
        with closing(CounterReader(self.address, Program.at(None))) as reader:
            before = total_of(reader.by_job())
            self.until(lambda: total_of(reader.by_job())[counter] >= before[counter] + by)
            return {name: n - before[name] for name, n in total_of(reader.by_job()).items()}

    def steps_of(self, worker):
        return self.server.workers[worker - 1].env_steps

    def controller_pid(self):
        """Among the children of the process that this test started."""
        pid = self.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        (found,) = (
            c for c in children if b" role controller " in Path(f"/proc/{c}/cmdline").read_bytes()
        )
        return int(found)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    command = [sys.executable, "-m", "olaf", "train", "--out=run", *ENDLESS, *CONGESTED]
    with (
        (folder / "output").open("w") as output,
        subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process,
    ):
        try:
            run = Live(process, folder)
            run.until(lambda: run.path.exists() and len(getattr(run.server, "workers", ())) == 2)
            yield run
        finally:
            process.terminate()


def test_a_new_mode_takes_effect(live):
    live.set(mode="fifo")
    in_fifo = live.growth("dropped_full", by=30)
    assert (in_fifo["merged"], in_fifo["replaced"]) == (0, 0)
    live.set(mode="olaf")
    live.growth("merged", by=1)


@pytest.mark.slow
def test_workers_and_server_follow_a_change_to_sync_and_back(live):
    def versions(count):
        version = live.server.version
        live.until(lambda: live.server.version >= version + count)

    live.set(mode="sync")
    live.growth("departed", by=45)  # What was merged before leaves first, a version for each.
    versions(2)
    before = live.server.counts
    versions(3)
    growth = {name: count - before.get(name, 0) for name, count in live.server.counts.items()}
    assert (growth["contributions"], growth["staleness"]) == (2 * growth["applied"], 0)
    live.set(mode="olaf")
    live.until(lambda: live.server.counts["staleness"] > before["staleness"])


def test_a_new_threshold_takes_effect(live):
    live.set(threshold="0", threshold_floor="0")
    live.growth("replaced_reward", by=1)
    live.set(threshold="off")
    unfiltered = live.growth("merged", by=30)
    assert (unfiltered["replaced_reward"], unfiltered["dropped_reward"]) == (0, 0)


def test_the_queue_is_read_while_it_moves(live):
    async def read():
        async with Connection(live.address, Program.at(None)) as switch:
            return await read_queue(switch, 64)

    segments = live.until(lambda: asyncio.run(read()).segments)
    assert {segment.worker for segment in segments} <= {1, 2}


def test_a_removed_worker_stays_out_though_it_joins_and_works_again_once_added(live):
    change(live.path, lambda plan: changes.remove_worker(plan, 1, 2))
    live.growth("dropped_unadmitted", by=1)
    # Its reports are refused, at most ten a second. After a second unheard, it sends JOINs.
    live.growth("refused", by=12)
    assert admitted(live.path) == [1]
    steps = live.steps_of(2)
    change(live.path, lambda plan: changes.readmit_worker(plan, 1, 2))
    live.until(lambda: live.steps_of(2) > steps)


def test_training_goes_on_when_the_controller_is_stopped_and_can_still_be_changed(live):
    os.kill(live.controller_pid(), signal.SIGTERM)
    live.until(lambda: "the controller was stopped" in live.output)
    version = live.server.version
    live.until(lambda: live.server.version > version + 2)
    lines = live.output.count("\n")
    live.until(lambda: live.output.count("\n") > lines)
    live.set(mode="fifo")
    assert live.growth("dropped_full", by=1)["merged"] == 0
    assert live.output.count("Training goes on") == 1
