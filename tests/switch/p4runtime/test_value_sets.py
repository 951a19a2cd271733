import pytest
from finsy.proto import p4r

from tests.switch.p4runtime.messages import ID, exact, insert, modify


def marked(*keys):
    members = [{"match": [exact(key)]} for key in keys]
    return p4r.ValueSetEntry(value_set_id=ID["marked_keys"], members=members)


@pytest.fixture(autouse=True)
def _needs_value_sets(bmv2_differs):
    bmv2_differs("cannot read or write value sets")


def test_a_value_set_steers_the_parser_and_is_replaced_whole(client):
    client.write(modify(marked(1, 0x200)))
    assert client.read(p4r.ValueSetEntry()) == [marked(1, 0x200)]
    client.write(modify(marked(0x200, 3)))
    assert [client.probe(0, key) for key in (1, 0x200, 3)] == [0, 0xEE, 0xEE]


def test_a_value_set_refuses_repeats_overflow_and_inserts(client):
    assert client.refusal(modify(marked(1, 1))) == "ALREADY_EXISTS"
    assert client.refusal(modify(marked(1, 2, 3))) == "RESOURCE_EXHAUSTED"
    assert client.refusal(insert(marked(1))) == "INVALID_ARGUMENT"
