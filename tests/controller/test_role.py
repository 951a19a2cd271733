import asyncio
import sys
from contextlib import closing
from threading import Event

import pytest

from olaf.launch.processes import Processes
from olaf.launch.role import Role
from olaf_controller import changes
from olaf_controller.connection import Connection
from olaf_controller.entries import planned_members
from olaf_controller.plan_file import PlanFile
from olaf_controller.role import Controller, run_controller
from olaf_core.errors import InputError, RunError
from olaf_core.wire.serial import ahead
from tests.bench import bench_plan
from tests.controller.support import (
    admitted,
    change,
    controller,
    edited,
    eventually,
    joiner,
    saved,
    surveyed,
    with_room_for_two_clusters,
)


def in_step(path):
    switch = surveyed(path).switches["s1"]
    return switch if switch.state == "in step" else None


def test_the_controller_follows_its_file_and_outlasts_a_broken_one(bench, path, caplog):
    with controller(path):
        eventually(lambda: in_step(path))
        path.write_text("{")
        eventually(lambda: "keeping the last plan" in caplog.text)
        changes.set_queue(bench.plan, {"capacity": "3"}).save(path)
        assert eventually(lambda: in_step(path)).capacity == 3


def test_a_removed_worker_stays_out_while_the_controller_admits_others(path, server):
    server.members = [joiner(5)]
    with controller(path):
        eventually(lambda: admitted(path) == [1, 2, 3, 4, 5])
        change(path, lambda plan: changes.remove_worker(plan, 1, 5))
        server.members = [joiner(6), joiner(5)]
        eventually(lambda: admitted(path) == [1, 2, 3, 4, 6])
        change(path, lambda plan: changes.readmit_worker(plan, 1, 5))
        eventually(lambda: admitted(path) == [1, 2, 3, 4, 5, 6])


def test_workers_that_are_shut_out_or_forgotten_leave_the_switch(bench, path, server):
    server.members = [joiner(5), joiner(6)]
    with controller(path):
        eventually(lambda: admitted(path) == [1, 2, 3, 4, 5, 6])
        rogue = planned_members(bench.plan)[1].model_copy(update={"is_shut_out": True})
        server.members = [rogue, joiner(6), joiner(7).model_copy(update={"port": 512})]
        eventually(lambda: admitted(path) == [1, 3, 4, 6])
        (job,) = surveyed(path).jobs.values()
        assert job.workers[1].state == "shut out"


def test_a_restarted_switch_gets_a_newer_epoch_and_the_operators_changes(bench, path):
    with controller(path):
        change(path, lambda plan: changes.set_queue(plan, {"mode": "fifo"}))
        change(path, lambda plan: changes.remove_worker(plan, 1, 2))
        before = eventually(lambda: in_step(path))
        bench.restart()
        after = eventually(lambda: in_step(path))
        assert (after.mode, admitted(path)) == ("fifo", [1, 3, 4])
        assert ahead(after.epoch, before.epoch) > 0


def test_a_plan_that_changed_while_the_controller_waited_its_turn_is_not_undone(bench, path):
    change(path, lambda plan: changes.set_queue(plan, {"mode": "fifo"}))

    async def with_the_old_plan():
        async with Connection(bench.target.address, bench.target.program) as switch:
            await Controller(PlanFile(path).current)._bring_in_step(switch, bench.plan, "s1", {})

    asyncio.run(with_the_old_plan())
    assert surveyed(path).switches["s1"].mode == "fifo"


def test_a_switch_that_cannot_take_its_first_plan_ends_the_controller(target, tmp_path):
    small = edited(target.program, tmp_path, with_room_for_two_clusters)
    plan = changes.replace_program(bench_plan(target, jobs=[{"clusters": 3}]), small)
    with pytest.raises(InputError, match=r"s1: .* insert clusters"):
        run_controller(saved(plan, tmp_path), Event())


def test_a_controller_that_cannot_take_its_plan_ends_the_run(tmp_path):
    refuses = [sys.executable, "-c", "print('no such table'); raise SystemExit(2)"]
    with closing(Processes(lambda name: tmp_path / name)) as processes:
        processes.start(Role("controller", "the controller", refuses, missed_as="no one joins"))
        with pytest.raises(RunError, match="no such table"):
            eventually(processes.check, patience_s=60)
