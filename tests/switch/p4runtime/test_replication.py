import pytest
from finsy.proto import p4r

from tests.switch.p4runtime.messages import Part, delete, frame, insert, modify, raw


def replicas(*pairs):
    return [p4r.Replica(port=raw(port), instance=instance) for port, instance in pairs]


def group(group_id, copies=(), **fields):
    entry = p4r.MulticastGroupEntry(multicast_group_id=group_id, replicas=copies, **fields)
    return p4r.PacketReplicationEngineEntry(multicast_group_entry=entry)


def session(session_id, copies=(), **fields):
    entry = p4r.CloneSessionEntry(session_id=session_id, replicas=copies, **fields)
    return p4r.PacketReplicationEngineEntry(clone_session_entry=entry)


def test_a_multicast_group_is_inserted_modified_and_deleted(client):
    def copies():
        return [(port, data[3]) for port, data in client.exchange(0, frame(Part.multicast, 3))]

    client.write(insert(group(3, replicas((2, 1), (2, 2), (300, 1)))))
    assert copies() == [(2, 1), (2, 2), (300, 1)]
    client.write(modify(group(3, replicas((4, 9)))))
    assert copies() == [(4, 9)]
    client.write(delete(group(3)))
    assert copies() == []


def test_a_clone_session_adds_a_copy_until_it_is_deleted(client):
    packet = frame(Part.clone, 3)
    client.write(insert(session(3, replicas((5, 0)))))
    assert client.exchange(0, packet) == [(1, packet), (5, packet)]
    client.write(delete(session(3)))
    assert client.exchange(0, packet) == [(1, packet)]


@pytest.mark.parametrize("make", [group, session])
def test_replicas_read_back_in_the_form_in_which_they_were_written(client, make):
    new, old = make(1, replicas((300, 1))), make(2, [p4r.Replica(egress_port=7)])
    client.write(insert(new), insert(old))
    assert client.read(make(2)) == [old]
    assert client.read(make(0)) in ([new, old], [old, new])


@pytest.mark.parametrize("make", [group, session])
def test_an_id_is_inserted_once_and_changed_only_after_that(client, make):
    assert client.refusal(modify(make(1))) == client.refusal(delete(make(1))) == "NOT_FOUND"
    client.write(insert(make(1)))
    assert client.refusal(insert(make(1))) == "ALREADY_EXISTS"


@pytest.mark.parametrize("make", [group, session])
@pytest.mark.parametrize(
    ("number", "copies"),
    [(0, [(1, 0)]), (1, [(1, 0), (1, 0)]), (1, [(512, 0)]), (1, [(1, 1 << 16)])],
    ids=["id zero", "repeated replica", "wide port", "wide instance"],
)
def test_malformed_replication_is_an_invalid_argument(client, make, number, copies, bmv2_differs):
    if max(copies[0]) >= 512:
        bmv2_differs("accepts ports and instances of any width")
    assert client.refusal(insert(make(number, replicas(*copies)))) == "INVALID_ARGUMENT"
    assert client.read(make(0)) == []
