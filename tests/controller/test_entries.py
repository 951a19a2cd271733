import finsy as fy
import pytest

from olaf_controller import changes
from olaf_controller.entries import is_ours, planned_members, switch_entries
from tests.bench import bench_plan
from tests.controller.support import NOWHERE, joiner

TREE = {"switches": [{"name": "left"}, {"name": "right"}, {"name": "leaf", "parent": "left"}]}


def entries(plan, switch="s1", joined=()):
    return switch_entries(plan, switch, [*planned_members(plan), *joined], epoch=7)


def rows(listed, table, action=None):
    """Each entry's key and arguments in one dict."""
    return [
        {**(entry.match or {}), **entry.action.args}
        for entry in listed
        if getattr(entry, "table_id", None) == table and action in (None, entry.action.name)
    ]


def workers(listed):
    return [(row["job"], row["worker"]) for row in rows(listed, "senders", "admit_worker")]


def test_the_clusters_of_several_jobs_get_keys_that_do_not_overlap():
    plan = bench_plan(NOWHERE, jobs=[{"clusters": 2}, {"clusters": 1}])
    found = [(r["job"], r["cluster"], r["first_key"]) for r in rows(entries(plan), "clusters")]
    assert found == [(1, 1, 0), (1, 2, 4), (2, 1, 8)]
    assert rows(entries(plan), "limits")[0]["capacity"] == 12


def test_each_job_has_its_own_server_and_multicast_group():
    plan = bench_plan(NOWHERE, jobs=[{"clusters": 1}, {"clusters": 1, "workers": 3}])
    hops = {row["job"]: row["ip"] for row in rows(entries(plan), "senders", "admit_next_hop")}
    groups = [e for e in entries(plan) if isinstance(e, fy.P4MulticastGroupEntry)]
    assert hops == {1: "10.3.0.1", 2: "10.3.0.2"}
    assert {group.multicast_group_id: len(group.replicas) for group in groups} == {1: 2, 2: 3}


def test_in_a_tree_a_worker_is_admitted_only_by_its_own_switch():
    plan = bench_plan(NOWHERE, topology=TREE)
    found = {name: workers(entries(plan, name)) for name in plan.sites.switches}
    assert found == {"s1": [], "left": [], "right": [(1, 1), (1, 3)], "leaf": [(1, 2), (1, 4)]}


def test_in_a_tree_a_switch_sends_to_its_parent_and_reaches_a_grandchild_by_its_child():
    plan = bench_plan(NOWHERE, topology=TREE)
    (hop,) = rows(entries(plan, "leaf"), "senders", "admit_next_hop")
    ways = {
        e.match["switch_id"]: e.action.args["switch_id"]
        for e in entries(plan)
        if getattr(e, "table_id", None) == "descendants"
    }
    assert hop["ip"] == plan.sites.switches["left"].access.ip
    assert ways == {2: 2, 3: 3, 4: 2}


def test_every_group_and_session_of_a_tree_of_several_jobs_is_known_as_ours():
    plan = bench_plan(NOWHERE, jobs=[{}] * 15, topology=TREE)
    assert all(is_ours(e) for name in plan.sites.switches for e in entries(plan, name))


def test_a_clusters_own_threshold_outranks_the_queues():
    clusters = [{"threshold": "off"}, {"threshold": "50%"}, {}]
    plan = bench_plan(NOWHERE, jobs=[{"clusters": clusters}], queue={"threshold": "25%"})
    found = [(row["filters"], row["threshold"]) for row in rows(entries(plan), "clusters")]
    assert found == [(0, 0), (1, 32768), (1, 16384)]


@pytest.mark.parametrize(
    ("joined", "last"),
    [
        ([joiner(5), joiner(6, host=5)], [(1, 6)]),
        ([joiner(5), joiner(5, host=9)], [(1, 5)]),
        ([joiner(5, cluster=3)], []),
    ],
    ids=["one address", "one number", "no such cluster"],
)
def test_joiners_that_clash_or_have_no_cluster_make_no_extra_entry(joined, last):
    assert workers(entries(bench_plan(NOWHERE), joined=joined))[4:] == last


def test_removing_a_cluster_takes_its_workers_and_moves_no_other_cluster():
    plan = bench_plan(NOWHERE)
    after = entries(changes.remove_cluster(plan, plan.jobs[0], 1), joined=[joiner(5)])
    assert rows(after, "clusters") == rows(entries(plan), "clusters")[1:]
    assert workers(after) == [(1, 3), (1, 4)]


def test_adding_back_what_was_removed_gives_the_first_plan():
    plan = bench_plan(NOWHERE)
    removed = changes.remove_worker(changes.remove_cluster(plan, plan.jobs[0], 2), 1, 1)
    assert workers(entries(removed)) == [(1, 2)]
    assert changes.readmit_worker(changes.add_cluster(removed, plan.jobs[0], 2), 1, 1) == plan
