from olaf_controller.stuck import CreditWatch
from olaf_core.wire.serial import ahead
from tests.planned import plan_of

PLAN = plan_of(topology={"switches": [{"name": "leaf"}]})


def epochs(name, counts_at):
    watch, given = CreditWatch(PLAN, name), [100]
    for tick in range(8):
        if later := watch.next_epoch(given[-1], {1: counts_at(tick)}, tick / 2):
            given.append(later)
    return given[1:]


def test_a_switch_that_is_credited_or_idle_or_cut_off_keeps_its_epoch():
    assert epochs("leaf", lambda tick: (tick, 9 * tick)) == []
    assert epochs("leaf", lambda _: (5, 9)) == []


def test_an_uncredited_root_takes_the_next_epoch():
    assert epochs("s1", lambda tick: (5, 9 * tick)) == [101, 102, 103]


def test_an_uncredited_child_gets_past_wherever_its_parent_is():
    given = epochs("leaf", lambda tick: (5, 9 * tick))
    assert given[0] == 101
    for lead in (0, 2, 2**20, 2**30, 2**31 - 1):
        assert any(ahead(epoch, 100 + lead) > 0 for epoch in given)
