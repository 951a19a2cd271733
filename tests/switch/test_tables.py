import random

import pytest

from olaf_switch import (
    Action,
    AlreadyExistsError,
    Count,
    Entry,
    Exact,
    Group,
    ImmutableError,
    InUseError,
    InvalidArgumentError,
    Lpm,
    Member,
    MeterRates,
    NoProgramError,
    NotFoundError,
    Range,
    Switch,
    TableFullError,
    Ternary,
)
from tests.switch.samples import program, switch_with

TABLES = ["by_exact", "by_prefix", "by_priority", "fixed", "keyless", "indirect", "metered"]
FRAME_BYTES = 28


@pytest.fixture
def switch():
    return switch_with("tables")


def answer(value):
    return Action("In.answer", (value,))


def ask(switch, table, small=0, medium=0, large=0):
    frame = bytes([TABLES.index(table), small]) + medium.to_bytes(8) + large.to_bytes(16) + bytes(2)
    [(_, reply)] = switch.inject(0, frame)
    return int.from_bytes(reply[-2:])


def test_an_exact_entry_can_be_inserted_changed_and_deleted(switch):
    table, key = switch.table("In.by_exact"), (Exact(1), Exact(1 << 127))
    table.insert(Entry(key, answer(5)))
    assert [ask(switch, "by_exact", 1, large=large) for large in (1 << 127, 0)] == [5, 0]
    table.modify(Entry(key, Action("In.answer_sum", (300, 7 << 84))))
    assert ask(switch, "by_exact", 1, large=1 << 127) == 307
    table.delete(key)
    assert (ask(switch, "by_exact", 1, large=1 << 127), table.entries()) == (0, [])


def accepts(match, value):
    match match:
        case Exact(wanted):
            return value == wanted
        case Lpm(prefix, length):
            return value >> 128 - length == prefix >> 128 - length
        case Ternary(wanted, mask):
            return value & mask == wanted & mask
        case Range(low, high):
            return low <= value <= high
    return True


@pytest.mark.parametrize("name", ["by_prefix", "by_priority"])
def test_look_ups_agree_with_a_plain_search_as_entries_come_and_go(switch, name):
    rng, table, live = random.Random(1), switch.table(f"In.{name}"), {}
    mediums = [0, 5, (1 << 63) - 1, 1 << 63, (1 << 64) - 1]

    def large():
        return sum(rng.getrandbits(1) << bit for bit in (0, 55, 56, 64, 126, 127))

    for serial in range(1, 400):
        if name == "by_prefix":
            rank = rng.choice([0, 1, 2, 64, 72, 73, 128])
            key, priority = (
                (Exact(rng.randrange(2)), Lpm(large() >> 128 - rank << 128 - rank, rank)),
                0,
            )
        else:
            small = rng.choice([None, Ternary(rng.randrange(2), 0xFF)])
            key = (small, Range(*sorted(rng.sample(mediums, 2))), Ternary(large(), large()))
            rank = priority = rng.randrange(1 << 31)
        if (key, priority) not in live:
            table.insert(Entry(key, answer(serial), priority))
            live[key, priority] = rank, serial
        if len(live) > 25:
            table.delete(*(victim := rng.choice(list(live))))
            del live[victim]
        for _ in range(5):
            small, medium, wide = rng.randrange(2), rng.choice(mediums), large()
            values = (small, wide) if name == "by_prefix" else (small, medium, wide)
            hits = [hit for (key, _), hit in live.items() if all(map(accepts, key, values))]
            assert ask(switch, name, small, medium, wide) == max(hits, default=(0, 0))[1]


def test_a_key_has_one_spelling(switch):
    table = switch.table("In.by_priority")
    table.insert(Entry((Ternary(9, 0), Range(0, 2**64 - 1), Ternary(0xFF, 0x0F)), answer(1), 4))
    assert table.entries() == [Entry((None, None, Ternary(0x0F, 0x0F)), answer(1), 4)]
    with pytest.raises(AlreadyExistsError):
        table.insert(Entry((None, None, Ternary(0x1F, 0x0F)), answer(2), 4))


def test_const_entries_match_in_order_and_cannot_change(switch):
    assert [ask(switch, "fixed", small) for small in (0x11, 0x12, 0x20)] == [1, 2, 3]
    table = switch.table("In.fixed")
    with pytest.raises(ImmutableError):
        table.insert(Entry((None,), answer(1), 1))
    with pytest.raises(ImmutableError):
        table.set_default(answer(1))


def test_a_default_action_can_be_set_and_reset(switch):
    table = switch.table("In.keyless")
    table.set_default(answer(4))
    assert (ask(switch, "keyless"), table.default) == (4, answer(4))
    table.reset_default()
    assert ask(switch, "keyless") == 9


@pytest.mark.parametrize(
    "entry",
    [
        Entry((Exact(1),), answer(1)),
        Entry((Exact(256), None), answer(1)),
        Entry((None, None), answer(1)),
        Entry((Exact(1), Exact(1)), answer(1)),
        Entry((Exact(1), Lpm(0, 129)), answer(1)),
        Entry((Exact(1), None), answer(1), priority=1),
        Entry((Exact(1), None), answer(1 << 16)),
        Entry((Exact(1), None), Action("In.answer")),
        Entry((Exact(1), None), Action("In.answer_sum", (0, 0))),
        Entry((Exact(1), None), Member(1)),
    ],
)
def test_an_entry_that_does_not_suit_the_table_is_refused(switch, entry):
    with pytest.raises(InvalidArgumentError):
        switch.table("In.by_prefix").insert(entry)
    assert switch.table("In.by_prefix").entries() == []


def test_a_table_holds_as_many_entries_as_its_size(switch):
    table = switch.table("In.by_exact")
    for index in range(64):
        table.insert(Entry((Exact(index), Exact(0)), answer(index)))
    with pytest.raises(TableFullError):
        table.insert(Entry((Exact(64), Exact(0)), answer(1)))
    assert [ask(switch, "by_exact", index) for index in range(64)] == list(range(64))


def test_a_direct_counter_counts_hits_until_the_state_is_cleared(switch):
    table, key = switch.table("In.by_exact"), (Exact(1), Exact(0))
    table.insert(Entry(key, answer(5)))
    for small in (1, 1, 2):
        ask(switch, "by_exact", small)
    assert table.read_counter(key) == Count(2, 2 * FRAME_BYTES)
    switch.clear_state()
    assert (table.read_counter(key), ask(switch, "by_exact", 1)) == (Count(0, 0), 5)


def test_a_direct_meter_colours_its_entry(switch):
    table, key = switch.table("In.metered"), (Exact(0),)
    table.insert(Entry(key, Action("In.answer_colour")))
    table.write_meter(key, 0, MeterRates(1, 1, 1, 2))
    assert [ask(switch, "metered") for _ in range(3)] == [0, 1, 2]


def test_a_selector_spreads_packets_over_a_group(switch):
    profile, table = switch.action_profile("In.spread"), switch.table("In.indirect")
    for member in (1, 2, 3):
        profile.insert_member(member, answer(10 * member))
    profile.insert_group(1, [1, 2, 3])
    table.insert(Entry((Exact(0),), Group(1)))
    table.insert(Entry((Exact(1),), Member(2)))
    profile.modify_member(2, answer(22))
    assert [ask(switch, "indirect", 0, medium) for medium in range(4)] == [10, 22, 30, 10]
    assert [ask(switch, "indirect", small) for small in (1, 2)] == [22, 0xDEAD]


def test_members_and_groups_cannot_be_deleted_while_in_use(switch):
    profile, table = switch.action_profile("In.spread"), switch.table("In.indirect")
    profile.insert_member(1, answer(1))
    profile.insert_group(1, [1])
    table.insert(Entry((Exact(0),), Group(1)))
    for delete in (profile.delete_member, profile.delete_group):
        with pytest.raises(InUseError):
            delete(1)
    table.clear()
    profile.delete_group(1)
    profile.delete_member(1)
    with pytest.raises(NotFoundError):
        table.insert(Entry((Exact(0),), Member(1)))


def test_loading_again_forgets_every_entry(switch):
    switch.table("In.keyless").set_default(answer(4))
    switch.load(program("tables"))
    assert ask(switch, "keyless") == 9


def test_a_wrong_name_gets_a_suggestion(switch):
    with pytest.raises(NotFoundError, match=r"did you mean In\.keyless\?"):
        switch.table("keyless")
    with pytest.raises(NoProgramError):
        Switch().table("keyless")
