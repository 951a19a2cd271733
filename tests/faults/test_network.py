"""Bad links, wrong clocks and what earlier runs leave behind, on real processes."""

import asyncio
import signal
import time
from contextlib import ExitStack
from dataclasses import replace
from random import Random

import pytest

from olaf_controller.connection import Connection
from olaf_controller.install import change_epoch, read_epoch
from olaf_controller.survey import survey
from olaf_core.checkpoint import Checkpoint
from olaf_core.program import Program
from olaf_core.wire import Kind
from olaf_core.wire.layouts import OLAF
from olaf_core.wire.serial import wrap
from olaf_workers.learning import initial_model
from tests.faults.damage import Weather, with_field
from tests.faults.proxy import Segments, unharmed
from tests.faults.runs import HeldRun, detoured

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


def damage_once(proxy, kind, name, leap):
    def weather(datagram):
        if datagram[1] != kind or not OLAF.unpack(datagram).server_epoch:
            return unharmed(datagram)
        proxy.weather = unharmed
        return unharmed(with_field(datagram, OLAF, name, lambda value: wrap(value + leap)))

    proxy.weather = weather


def expect_segments_of(run, segments, workers):
    """Reports skip the queue, so only this shows that the switch takes a worker's updates."""
    for _ in range(2):  # The first may have been under way.
        first = len(segments.passed)
        run.until(
            lambda first=first: {s.worker for s in segments.passed[first:]} >= set(workers),
            "everyone's segments",
        )
        run.expect_training(workers)


def test_loss_duplication_reordering_corruption_and_a_partition(tmp_path, stack):
    run, detour = detoured(tmp_path, stack, held={"step_s": 0.001})
    below, above = Segments(detour.below), Segments(detour.above)
    weather = Weather(Random(0), loss=0.2, duplication=0.2, reordering=0.2, spares_addresses=True)
    run.start().expect_training()

    detour.set_weather(weather)
    run.until(lambda: run.status().counts.get("duplicate", 0) > 200, "duplicates")
    counts = run.expect_training().counts
    assert counts["contributions"] <= above.contributions() <= below.contributions()

    weather.corruption = 0.2
    run.until(lambda: weather.done["corruption"] > 3000, "corruption")
    counts = run.expect_training().counts
    assert counts["contributions"] <= above.contributions()
    assert counts["corrupt"] > 0 < counts["untrusted"]
    detour.set_weather(unharmed)
    expect_segments_of(run, above, [1, 2, 3, 4])

    for proxy, kind, name in [
        (detour.below, Kind.SEGMENT, "seq"),
        (detour.below, Kind.SEGMENT, "epoch"),
        (detour.above, Kind.SEGMENT, "seq"),
        (detour.above, Kind.SEGMENT, "epoch"),
        (detour.above, Kind.ACK, "server_epoch"),
    ]:
        damage_once(proxy, kind, name, 2**30)
        run.until(lambda proxy=proxy: proxy.weather is unharmed, "the damage")
        expect_segments_of(run, above, [1, 2, 3, 4])

    detour.above.weather = lambda _: []
    time.sleep(10)
    run.until(lambda: not run.roster(), "the server to miss its workers")
    detour.set_weather(unharmed)
    status = run.expect_training()
    assert status.env_steps == sum(worker.env_steps for worker in status.workers)
    assert status.env_steps % (run.plan.jobs[0].settings.ppo.steps) == 0

    weather.corruption = 0.01
    detour.set_weather(weather)  # To the very end.
    job = run.finish()
    assert job["switch"]["dropped_duplicate"] > 200
    assert job["switch"]["outdated"] > 0 < job["switch"]["dropped_silent"]
    assert not job["server"]["shut_out"]
    assert "starting it again" not in run.said
    print(weather.done, job["server"]["counts"], job["switch"])


def test_what_is_left_of_an_earlier_run_on_the_same_ports_changes_nothing(tmp_path, stack):
    for name in ("earlier", "later"):
        (tmp_path / name).mkdir()
    earlier, detour = detoured(tmp_path / "earlier", stack, workers=1, queue={"mode": "fifo"})
    recorded = []
    detour.below.watch = detour.above.watch = lambda data, _, send: recorded.append((send, data))
    earlier.start().expect_training([1, 2])
    worker, controller = earlier.role("worker"), earlier.role("controller")
    earlier.expect_training([3])
    worker.send_signal(signal.SIGSTOP)
    earlier.process.send_signal(signal.SIGINT)
    earlier.process.wait()
    detour.below.watch = detour.above.watch = lambda *_: None

    run = stack.enter_context(HeldRun(tmp_path / "later", detour.command, workers=1))
    run.start().expect_training([1, 2])
    run.until(lambda: "another run has" in earlier.said_by("controller"), "the old controller")
    worker.send_signal(signal.SIGCONT)
    server = earlier.role("server", plan=earlier.folder.plan.with_stem("server"))
    for send, datagram in recorded:
        send(datagram)
        time.sleep(0.0005)
    assert (worker.wait(), server.wait(), controller.poll()) == (1, 2, None)
    assert "the server belongs to another run" in earlier.said_by("worker")
    assert "cannot listen" in earlier.said_by("server")

    status = run.expect_training([1, 2])
    assert sorted(run.roster()) == run.admitted() == [1, 2]
    assert asyncio.run(survey(run.plan)).switches["s1"].mode == "olaf"
    assert status.env_steps == sum(worker.env_steps for worker in status.workers)
    assert status.counts["outdated"] > 0 < status.counts["untrusted"]
    job = run.finish()
    assert job["server"]["counts"]["contributions"] <= job["switch"]["received"]


def test_switches_of_a_tree_whose_epochs_have_gone_back_are_heard_again(tmp_path):
    async def set_back(plan, name):
        async with Connection(plan.sites.switches[name].grpc, Program.at(None)) as switch:
            await change_epoch(switch, plan, name, wrap(await read_epoch(switch) - 36_000))

    with HeldRun(tmp_path, workers=1, topology={"switches": [{"name": "leaf"}]}) as run:
        run.start().expect_training([1, 2])
        for name in ("leaf", "s1"):
            asyncio.run(set_back(run.plan, name))
            run.expect_training([1, 2])
        job = run.finish()
    assert job["switch"]["dropped_duplicate"] > 0 < job["server"]["counts"]["outdated"]
    assert "leaf: its next hop credits nothing" in run.folder.log("controller").read_text()


def test_versions_epochs_and_sequence_numbers_wrap_in_mid_training(tmp_path, stack):
    run, detour = detoured(tmp_path, stack, "tests.faults.near_the_wrap", workers=1)
    job = run.experiment.jobs[0]
    start = replace(Checkpoint.initial(initial_model(job, 0)), version=2**32 - 5)
    start.save(run.folder.last_checkpoint(job))
    run.folder.config.write_text(run.config.read_text())
    below, above = Segments(detour.below), Segments(detour.above)
    run.start("--resume").expect_training([1, 2])
    run.until(lambda: run.status().version > 2**32 + 5, "the version to wrap")

    damage_once(detour.below, Kind.SEGMENT, "seq", 2**20)  # So that a worker's epoch moves on.
    run.until(lambda: below.passed[-1].epoch < 1000, "a worker's epoch to wrap")
    (run.folder.path / "later").touch()
    for role in ("server", "controller", "switch"):
        run.kill(role)
    expect_segments_of(run, above, [1, 2])
    assert run.finish()["model_version"] > 2**32
    wrapped = {
        "worker": (below, ("seq", "epoch", "version", "server_epoch")),
        "switch": (above, ("epoch",)),
    }
    for who, (segments, names) in wrapped.items():
        for name in names:
            first, last = (getattr(segments.passed[at], name) for at in (0, -1))
            least = min(getattr(segment, name) for segment in segments.passed if segment.version)
            assert first > 2**32 - 100, (who, name, first, last)
            assert least < 1000, (who, name)
