import asyncio
from contextlib import closing

import finsy as fy
import pytest
from finsy.proto import p4r

from olaf_controller import changes
from olaf_controller.connection import Connection
from olaf_controller.counters import CounterReader, reset_counters
from olaf_controller.errors import OtherRunError, RefusedError, SwitchUnreachableError
from olaf_controller.install import connect, install, reconcile
from olaf_controller.schema import check_program
from olaf_core.errors import InputError
from olaf_core.plan import Plan
from olaf_core.program import Program
from tests.bench import bench_plan
from tests.controller.support import (
    NOWHERE,
    admitted,
    change,
    edited,
    joiner,
    named,
    saved,
    surveyed,
    with_room_for_two_clusters,
)

TREE = {"switches": [{"name": "left"}]}


def test_a_blank_switch_installed_from_the_file_carries_segments(bench, path):
    assert surveyed(path).switches["s1"].state == "not loaded"
    assert change(path).switches["s1"].program_loaded
    bench.server().heartbeat()
    assert bench.worker().push().to(bench.server())
    assert surveyed(path).switches["s1"].state == "in step"


@pytest.mark.parametrize("name", ["s1", "left"])
def test_installing_twice_writes_nothing_the_second_time(make_bench, name):
    assert make_bench(name, jobs=[{}, {}], topology=TREE).install() == 0


def test_a_change_writes_only_what_differs_and_keeps_the_queue(bench, path):
    change(path)
    epoch = surveyed(path).switches["s1"].epoch
    bench.server().heartbeat()
    bench.worker(1).push(), bench.worker(1).push(reward=0)
    result = change(path, lambda plan: changes.set_queue(plan, {"threshold": "off"}))
    bench.worker(2).push(reward=1000)
    assert result.switches["s1"].updates == 2
    assert bench.counters()["merged"] == 1
    assert surveyed(path).switches["s1"].epoch == epoch


def test_a_removed_worker_is_dropped_and_unheard_until_it_is_added_again(bench, path):
    change(path, lambda plan: changes.remove_worker(plan, 1, 2))
    assert not bench.server().heartbeat().to(bench.worker(2))
    assert not bench.worker(2).push()
    assert bench.counters()["dropped_unadmitted"] == 1
    change(path, lambda plan: changes.readmit_worker(plan, 1, 2))
    assert bench.server().heartbeat().to(bench.worker(2))
    assert bench.worker(2).push().to(bench.server())


def test_workers_that_joined_stay_admitted_while_their_server_is_away(path, server):
    server.members = [joiner(5)]
    change(path)
    server.close()
    assert not change(path).changed
    assert admitted(path) == [1, 2, 3, 4, 5]


def test_failed_entries_of_a_batch_are_named_and_the_plan_is_put_back(bench, path, tmp_path):
    small = edited(bench.target.program, tmp_path, with_room_for_two_clusters)
    change(path, lambda plan: changes.replace_program(plan, small))
    before = Plan.load(path)
    with pytest.raises(RefusedError, match=r"1 of \d+ updates: insert clusters\[.*cluster=0x3\]"):
        change(path, lambda plan: changes.add_cluster(plan, plan.jobs[0], 3))
    assert Plan.load(path) == before
    assert surveyed(path).switches["s1"].state == "in step"


def test_nothing_is_saved_when_no_switch_answers(bench, path):
    bench.target.close()
    with pytest.raises(SwitchUnreachableError, match=bench.target.address):
        change(path, lambda plan: changes.remove_worker(plan, 1, 1))
    assert Plan.load(path) == bench.plan


def test_a_change_is_kept_for_the_one_switch_of_a_tree_that_is_down(target, tmp_path):
    plan = bench_plan(target, topology=TREE)
    switches = plan.sites.switches
    switches["left"] = switches["left"].model_copy(update={"grpc": "127.0.0.1:0"})
    path = saved(plan, tmp_path)
    result = change(path, lambda plan: changes.set_queue(plan, {"mode": "fifo"}))
    assert [switch.error is None for switch in result.switches.values()] == [True, False]
    assert Plan.load(path).experiment.queue.mode == surveyed(path).switches["s1"].mode == "fifo"


def test_a_switch_that_goes_in_mid_install_is_unreachable_and_nothing_worse(target):
    async def lose_it():
        async with connect(target.address, target.program) as switch:
            await asyncio.to_thread(target.close)
            await reconcile(switch, [])

    with pytest.raises(SwitchUnreachableError):
        asyncio.run(lose_it())


def test_a_switch_is_known_as_another_runs_whatever_program_it_has(bench, tmp_path):
    small = edited(bench.target.program, tmp_path, with_room_for_two_clusters)
    live = bench.plan.model_copy(update={"run_id": "live", "program": small})
    (tmp_path / "live").mkdir()
    change(live_path := saved(live, tmp_path / "live"))
    old_path = saved(bench.plan.model_copy(update={"run_id": "old"}), tmp_path)
    with pytest.raises(OtherRunError, match=bench.target.address):
        change(old_path, lambda plan: changes.set_queue(plan, {"mode": "fifo"}))
    assert surveyed(live_path).switches["s1"].state == "in step"


def test_an_install_that_is_outbid_takes_another_turn(bench, path, monkeypatch):
    address, program = bench.target.address, bench.target.program

    async def outbid_once():
        async with Connection(address, program) as switch, Connection(address, program) as rival:

            async def write_too_late(updates):
                monkeypatch.undo()
                async with rival.turn():
                    await switch.write(updates)

            monkeypatch.setattr(switch, "write", write_too_late)
            await install(switch, bench.plan, "s1", {})

    asyncio.run(outbid_once())
    assert surveyed(path).switches["s1"].state == "in step"


def test_counters_start_over_from_the_segments_that_still_wait(bench, path):
    async def reset():
        async with Connection(bench.target.address, bench.target.program) as switch:
            await reset_counters(switch)

    change(path)
    bench.server().heartbeat()
    bench.worker(1).push(), bench.worker(1).push(), bench.worker(2).push()
    asyncio.run(reset())
    with closing(CounterReader(bench.target.address, bench.target.program)) as reader:
        assert +reader.by_job()[1] == {"received": 1, "appended": 1}


def test_tables_groups_and_sessions_that_are_not_ours_are_left_alone(target, tmp_path):
    def routes_become_the_users(_, p4info):
        named(p4info.tables, "routes").preamble.alias = "mine"

    program = Program(edited(target.program, tmp_path, routes_become_the_users))
    plan = changes.replace_program(bench_plan(target), program.json)
    plan.sites.switches["s1"].routes.clear()
    forward = fy.P4TableAction("forward", port=3)
    theirs = [
        fy.P4TableEntry("mine", match=fy.P4TableMatch(destination="10.9.0.0/16"), action=forward),
        fy.P4MulticastGroupEntry(100, replicas=[3]),
        fy.P4CloneSessionEntry(100, replicas=[3]),
    ]

    async def as_the_user(act):
        async with connect(target.address, program) as switch:
            return await act(switch)

    def insert(switch):
        entities = [entry.encode(switch.schema) for entry in theirs]
        return switch.write([p4r.Update(type=p4r.Update.INSERT, entity=e) for e in entities])

    asyncio.run(as_the_user(insert))
    change(saved(plan, tmp_path))
    patterns = [fy.P4TableEntry("mine"), fy.P4MulticastGroupEntry(100), fy.P4CloneSessionEntry(100)]
    assert len(asyncio.run(as_the_user(lambda switch: switch.read(patterns)))) == 3


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda _, p4: p4.tables.remove(named(p4.tables, "limits")), "no table 'limits'"),
        (
            lambda _, p4: named(p4.actions, "set_cluster").params.pop(),
            "'clusters'.*threshold_floor",
        ),
        (lambda _, p4: p4.counters.remove(named(p4.counters, "merged")), "no counter 'merged'"),
    ],
)
def test_a_program_that_lacks_something_of_ours_is_refused_by_name(tmp_path, edit, complaint):
    plan = bench_plan(NOWHERE)
    with pytest.raises(InputError, match=complaint):
        check_program(changes.replace_program(plan, edited(NOWHERE.program, tmp_path, edit)))
