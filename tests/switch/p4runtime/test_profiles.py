import pytest
from finsy.proto import p4r

from tests.switch.p4runtime.messages import ID, Part, call, delete, entry, exact, insert, modify


def member(member_id, result=None):
    action = None if result is None else call("mark", result)
    return p4r.ActionProfileMember(
        action_profile_id=ID["choices"], member_id=member_id, action=action
    )


def group(group_id, weights=(), **fields):
    members = [{"member_id": member_id, "weight": weight} for member_id, weight in weights]
    return p4r.ActionProfileGroup(
        action_profile_id=ID["choices"], group_id=group_id, members=members, **fields
    )


def pointing_at(kind, number):
    return entry("indirect", exact(1), action={f"action_profile_{kind}_id": number})


@pytest.fixture
def client(client):
    client.write(insert(member(1, 0xA1)), insert(member(2, 0xA2)))
    return client


def test_an_entry_follows_its_member(client):
    client.write(insert(pointing_at("member", 1)))
    client.write(modify(member(1, 0xB1)))
    assert client.probe(Part.indirect, 1) == 0xB1
    assert client.read(entry("indirect")) == [pointing_at("member", 1)]
    assert client.read(member(1)) == [member(1, 0xB1)]


def test_a_group_spreads_packets_over_its_members(client):
    weighted = group(5, [(1, 1), (2, 2)], max_size=4)
    client.write(insert(weighted))
    client.write(insert(pointing_at("group", 5)))
    assert {client.probe(Part.indirect, 1, flow) for flow in range(8)} == {0xA1, 0xA2}
    [found] = client.read(group(0))
    found.members.sort(key=lambda item: item.member_id)
    assert found == weighted


def test_what_is_referred_to_must_exist(client, bmv2_differs):
    bmv2_differs("answers INVALID_ARGUMENT")
    assert client.refusal(insert(pointing_at("member", 9))) == "NOT_FOUND"
    assert client.refusal(insert(pointing_at("group", 9))) == "NOT_FOUND"
    assert client.refusal(insert(group(5, [(9, 1)]))) == "NOT_FOUND"


def test_what_is_referred_to_cannot_be_deleted(client, bmv2_differs):
    client.write(insert(group(5, [(1, 1)])))
    client.write(insert(pointing_at("group", 5)))
    bmv2_differs("answers UNKNOWN")
    assert client.refusal(delete(member(1))) == "FAILED_PRECONDITION"
    assert client.refusal(delete(group(5))) == "FAILED_PRECONDITION"
    for message in (pointing_at("group", 5), group(5), member(1)):
        client.write(delete(message))


def test_a_group_keeps_to_its_size(client):
    assert client.refusal(insert(group(6, [(1, 3)], max_size=2))) == "RESOURCE_EXHAUSTED"
    client.write(insert(group(5, [(1, 2)], max_size=2)))
    assert client.refusal(modify(group(5, [(1, 3)], max_size=3))) == "INVALID_ARGUMENT"


@pytest.mark.parametrize("weights", [[(1, 0)], [(1, 1), (1, 1)]], ids=["no weight", "repeated"])
def test_a_malformed_group_is_an_invalid_argument(client, weights):
    assert client.refusal(insert(group(5, weights))) == "INVALID_ARGUMENT"


def test_reconciling_restores_members_before_what_refers_to_them(client, bmv2_differs):
    client.write(insert(group(5, [(2, 1)])))
    client.write(insert(pointing_at("group", 5)))
    bmv2_differs("fails to reconcile this program with itself")
    client.set_config("RECONCILE_AND_COMMIT")
    assert client.probe(Part.indirect, 1) == 0xA2
