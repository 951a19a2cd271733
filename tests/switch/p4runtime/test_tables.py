import pytest
from finsy.proto import p4r

from tests.switch.p4runtime.client import status_of
from tests.switch.p4runtime.messages import (
    ID,
    Part,
    between,
    call,
    default,
    delete,
    entry,
    exact,
    frame,
    from_port,
    insert,
    lpm,
    modify,
    ternary,
)

MARK = call("mark", 7)
ONE_OF_EACH = [
    entry("by_exact", exact(0x100), does=call("forward", 300, 0)),
    entry("by_prefix", lpm(0x1200, 8), does=MARK),
    entry("by_prefix", does=MARK),
    entry("by_mask", ternary(0, 0xF0), from_port(3), does=MARK, priority=5),
    entry("by_mask", from_port(0), does=MARK, priority=2**31 - 1),
    entry("by_range", between(0, 9), does=MARK, priority=1, metadata=b"mine"),
]


def unordered(messages):
    return sorted(message.SerializeToString(deterministic=True) for message in messages)


def test_an_entry_is_inserted_modified_and_deleted(client):
    client.write(insert(entry("by_exact", exact(5), does=call("forward", 3, 0xAA))))
    assert client.exchange(0, frame(Part.by_exact, 5)) == [(3, frame(Part.by_exact, 5, 0xAA))]
    client.write(modify(entry("by_exact", exact(5), does=MARK)))
    assert client.probe(Part.by_exact, 5) == 7
    client.write(delete(entry("by_exact", exact(5))))
    assert client.probe(Part.by_exact, 5) == 0xD0


def test_the_longest_prefix_wins(client):
    for result, match in enumerate([[lpm(0x1200, 8)], [lpm(0x1230, 12)], []], start=1):
        client.write(insert(entry("by_prefix", *match, does=call("mark", result))))
    assert [client.probe(Part.by_prefix, key) for key in (0x1244, 0x1234, 0x9999)] == [1, 2, 3]


def test_the_highest_priority_wins(client):
    client.write(
        insert(entry("by_mask", ternary(0x10, 0xF0), does=call("mark", 1), priority=1)),
        insert(entry("by_mask", from_port(4), does=call("mark", 2), priority=9)),
    )
    assert [client.probe(Part.by_mask, 0x1F, port=port) for port in (3, 4)] == [1, 2]


def test_a_range_includes_both_ends(client):
    client.write(insert(entry("by_range", between(255, 256), does=MARK, priority=1)))
    assert [client.probe(Part.by_range, key) for key in range(254, 258)] == [0, 7, 7, 0]


def test_entries_read_back_as_they_were_written(client):
    client.write(*map(insert, ONE_OF_EACH))
    everything = client.read(p4r.TableEntry())
    assert unordered(e for e in everything if e.table_id != ID["fixed"]) == unordered(ONE_OF_EACH)


def test_padded_byte_strings_name_the_same_entry_and_read_back_short(client):
    client.write(insert(entry("by_exact", exact(b"\0\5"), does=call("forward", b"\0\3", 7))))
    short = entry("by_exact", exact(5), does=call("forward", 3, 7))
    assert client.read(entry("by_exact")) == [short]
    assert client.refusal(insert(short)) == "ALREADY_EXISTS"


def test_a_read_with_a_key_gives_that_entry_or_nothing(client):
    client.write(*map(insert, ONE_OF_EACH))
    assert client.read(entry("by_prefix", lpm(0x1200, 8))) == [ONE_OF_EACH[1]]
    assert client.read(entry("by_prefix", lpm(0x1200, 9))) == []


def test_a_read_filters_by_priority_action_and_metadata(client, bmv2_differs):
    client.write(*map(insert, ONE_OF_EACH))
    bmv2_differs("ignores these filters")
    assert client.read(entry("by_mask", priority=5)) == [ONE_OF_EACH[3]]
    assert client.read(entry("by_exact", does=call("forward"))) == [ONE_OF_EACH[0]]
    assert client.read(entry("by_exact", does=call("mark"))) == []
    assert client.read(entry("by_range", metadata=b"mine")) == [ONE_OF_EACH[5]]
    assert client.read(entry("by_range", metadata=b"yours")) == []


def test_metadata_goes_with_its_entry(client):
    plain = entry("by_exact", exact(1), does=MARK)
    client.write(insert(entry("by_exact", exact(1), does=MARK, metadata=b"old")))
    client.write(delete(plain), insert(plain))
    assert client.read(entry("by_exact")) == [plain]


def test_a_batch_goes_on_past_errors_and_reports_each_update(client):
    first, second, absent = (entry("by_exact", exact(key), does=MARK) for key in (1, 2, 3))
    batch = [insert(first), insert(first), delete(absent), modify(absent), insert(second)]
    assert status_of(client.write, *batch) == ["OK", "ALREADY_EXISTS", *["NOT_FOUND"] * 2, "OK"]
    assert unordered(client.read(entry("by_exact"))) == unordered([first, second])


def test_a_large_failed_batch_still_fits_a_default_clients_metadata(client):
    absent = [delete(entry("by_exact", exact(key))) for key in range(140)]
    assert status_of(client.write, *absent) == ["NOT_FOUND"] * 140


def test_a_bad_query_is_reported_by_its_place_in_the_batch(client, bmv2_differs):
    bmv2_differs("gives one status for the whole read")
    status = status_of(client.read, entry("by_exact"), entry("by_exact", lpm(0, 1)))
    assert status == ["OK", "INVALID_ARGUMENT"]


def test_a_full_table_refuses_an_entry(client, bmv2_differs):
    bmv2_differs("answers UNKNOWN")
    updates = [insert(entry("by_exact", exact(key), does=MARK)) for key in range(5)]
    assert status_of(client.write, *updates) == ["OK"] * 4 + ["RESOURCE_EXHAUSTED"]


MALFORMED = {
    "no exact field": entry("by_exact", does=MARK),
    "unknown field": entry("by_exact", exact(1), exact(1, field_id=9), does=MARK),
    "repeated field": entry("by_exact", exact(1), exact(1), does=MARK),
    "wrong kind": entry("by_exact", lpm(0, 1), does=MARK),
    "empty value": entry("by_exact", exact(b""), does=MARK),
    "wide value": entry("by_exact", exact(0x10000), does=MARK),
    "needless priority": entry("by_exact", exact(1), does=MARK, priority=1),
    "no priority": entry("by_mask", ternary(1, 1), does=MARK),
    "negative priority": entry("by_mask", ternary(1, 1), does=MARK, priority=-1),
    "zero prefix": entry("by_prefix", lpm(0, 0), does=MARK),
    "long prefix": entry("by_prefix", lpm(0, 17), does=MARK),
    "bits past the prefix": entry("by_prefix", lpm(0x1201, 8), does=MARK),
    "zero mask": entry("by_mask", ternary(0, 0), does=MARK, priority=1),
    "bits outside the mask": entry("by_mask", ternary(3, 1), does=MARK, priority=1),
    "backward range": entry("by_range", between(2, 1), does=MARK, priority=1),
    "whole range": entry("by_range", between(0, 0xFFFF), does=MARK, priority=1),
    "no action": entry("by_exact", exact(1)),
    "another table's action": entry("by_exact", exact(1), does=call("police")),
    "missing argument": entry("by_exact", exact(1), does=call("forward", 1)),
    "extra argument": entry("by_exact", exact(1), does=call("mark", 1, 2)),
    "wide argument": entry("by_exact", exact(1), does=call("forward", 512, 0)),
    "member in a direct table": entry("by_exact", exact(1), action={"action_profile_member_id": 1}),
    "action in an indirect table": entry("indirect", exact(1), does=MARK),
    "keyless table": entry("keyless", does=MARK),
    "default entry": default("by_exact", MARK),
    "const flag": entry("by_exact", exact(1), does=MARK, is_const=True),
    "idle timeout": entry("by_exact", exact(1), does=MARK, idle_timeout_ns=1),
    "no such counter": entry("by_prefix", does=MARK, counter_data={}),
    "no such meter": entry("by_prefix", does=MARK, meter_config={}),
    "no table": p4r.TableEntry(),
}
ON_BMV2 = {
    "empty value": "accepts it",
    "whole range": "accepts it",
    "const flag": "accepts it",
    "negative priority": "answers UNKNOWN",
    "keyless table": "answers UNKNOWN",
    "insert in a const table": "answers UNKNOWN",
    "modify a const entry": "numbers const priorities down from 2**31 - 2",
    "delete a const entry": "numbers const priorities down from 2**31 - 2",
}


@pytest.mark.parametrize("fault", MALFORMED)
def test_a_malformed_entry_is_an_invalid_argument_and_changes_nothing(client, fault, bmv2_differs):
    if fault in ON_BMV2:
        bmv2_differs(ON_BMV2[fault])
    before = client.read(p4r.TableEntry())
    assert client.refusal(insert(MALFORMED[fault])) == "INVALID_ARGUMENT"
    assert client.read(p4r.TableEntry()) == before


def test_an_update_needs_a_type_and_an_entity(client, bmv2_differs):
    untyped = p4r.Update(entity=insert(ONE_OF_EACH[0]).entity)
    assert client.refusal(untyped) == "INVALID_ARGUMENT"
    bmv2_differs("answers UNKNOWN")
    assert client.refusal(p4r.Update(type="INSERT")) == "INVALID_ARGUMENT"


def test_a_delete_ignores_everything_but_the_key(client):
    client.write(insert(entry("by_exact", exact(1), does=MARK)))
    client.write(delete(entry("by_exact", exact(1), does=call("police", 1, 2, 3))))
    assert client.read(entry("by_exact")) == []


def test_a_modify_with_no_action_keeps_the_action(client, bmv2_differs):
    client.write(insert(entry("by_exact", exact(1), does=MARK)))
    bmv2_differs("refuses it")
    client.write(modify(entry("by_exact", exact(1))))
    assert client.probe(Part.by_exact, 1) == 7


@pytest.mark.parametrize(("table", "initial"), [("by_exact", 0xD0), ("keyless", 0xD5)])
def test_the_default_entry_is_modified_and_reset(client, table, initial):
    client.write(modify(default(table, MARK)))
    assert client.probe(Part[table]) == 7
    assert client.read(default(table)) == [default(table, MARK)]
    assert client.read(entry(table)) == []
    client.write(modify(default(table)))
    assert client.probe(Part[table]) == initial
    assert client.read(default(table)) == [default(table, call("mark", initial))]


def test_the_default_entry_has_no_key_and_cannot_be_deleted(client):
    keyed = entry("by_exact", exact(1), does=MARK, is_default_action=True)
    assert client.refusal(modify(keyed)) == "INVALID_ARGUMENT"
    assert client.refusal(delete(default("by_exact"))) == "INVALID_ARGUMENT"


FORBIDDEN = {
    "const default": modify(default("by_prefix", MARK)),
    "table-only action as default": modify(default("by_exact", call("forward", 1, 1))),
    "default-only action in an entry": insert(entry("by_exact", exact(1), does=call("discard"))),
    "insert in a const table": insert(entry("fixed", ternary(1, 1), does=MARK, priority=9)),
    "modify a const entry": modify(entry("fixed", ternary(0x1200, 0xFF00), does=MARK, priority=1)),
    "delete a const entry": delete(entry("fixed", ternary(0x1200, 0xFF00), priority=1)),
}


@pytest.mark.parametrize("attempt", FORBIDDEN)
def test_what_the_program_forbids_is_denied(client, attempt, bmv2_differs):
    if attempt in ON_BMV2:
        bmv2_differs(ON_BMV2[attempt])
    assert client.refusal(FORBIDDEN[attempt]) == "PERMISSION_DENIED"


def test_const_entries_are_read_with_priorities_that_count_down_to_one(client, bmv2_differs):
    bmv2_differs("numbers const priorities down from 2**31 - 2")
    found = sorted(client.read(entry("fixed")), key=lambda item: item.priority)
    assert found == [
        entry("fixed", ternary(0x1200, 0xFF00), does=call("mark", 2), priority=1, is_const=True),
        entry("fixed", ternary(0x1234, 0xFFFF), does=call("mark", 1), priority=2, is_const=True),
    ]


def test_the_default_of_a_const_table_can_change(client):
    client.write(modify(default("fixed", MARK)))
    assert client.probe(Part.fixed, 0) == 7
