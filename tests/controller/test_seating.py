from olaf_controller.entries import planned_members
from olaf_controller.seating import seating
from olaf_core.program import FIRST_SWITCH
from tests.planned import plan_of


def test_a_worker_keeps_its_seat_while_others_have_yet_to_join_or_are_removed():
    plan = plan_of(jobs=[{"clusters": 1, "workers": 3}])
    first, second, third = members = planned_members(plan)
    assert seating(plan, "s1", members, members) == {(1, 1): {1: 1, 2: 2, 3: 4}}
    assert seating(plan, "s1", [third], [third]) == {(1, 1): {3: 4}}
    assert seating(plan, "s1", members, [first, third]) == {(1, 1): {1: 1, 3: 4}}
    newcomer = second.model_copy(update={"number": 9})
    assert seating(plan, "s1", [newcomer], [newcomer]) == {(1, 1): {9: 8}}


def test_a_child_is_seated_for_the_clusters_that_have_workers_anywhere_below_it():
    switches = [{"name": "left"}, {"name": "right"}, {"name": "leaf", "parent": "left"}]
    clusters = [{"switch": "leaf"}, {"switch": "right"}]
    plan = plan_of(jobs=[{"clusters": clusters}], topology={"switches": switches})
    members = planned_members(plan)
    assert seating(plan, "s1", members, members) == {
        (1, 1): {FIRST_SWITCH + 2: 1},
        (1, 2): {FIRST_SWITCH + 3: 2},
    }


def test_a_newcomer_keeps_its_seat_when_one_before_it_is_forgotten():
    plan = plan_of(jobs=[{"clusters": 1, "workers": 1}])
    [planned] = planned_members(plan)
    second = planned.model_copy(update={"number": 3, "seat": 2})
    assert seating(plan, "s1", [planned, second], [planned, second]) == {(1, 1): {1: 1, 3: 4}}
