from tests.switch.p4runtime.client import status_of
from tests.switch.p4runtime.messages import call, default, entry, exact, insert

UPDATE = insert(entry("by_exact", exact(1), does=call("mark", 1)))


def test_the_first_client_is_primary_and_a_lower_id_is_a_backup(connect):
    assert connect().bid(10) == ("OK", 10)
    assert connect().bid(5) == ("ALREADY_EXISTS", 10)


def test_a_higher_id_takes_over_and_the_old_primary_is_told(client, connect):
    rival = connect()
    assert rival.bid(1 << 64) == ("OK", 1 << 64)
    assert client.standing() == ("ALREADY_EXISTS", 1 << 64)
    assert status_of(client.write, UPDATE) == "PERMISSION_DENIED"
    rival.write(UPDATE)


def test_an_election_id_in_use_ends_the_newcomers_stream(client, connect):
    assert status_of(connect().bid, 10) == "INVALID_ARGUMENT"
    client.write(UPDATE)


def test_a_backup_is_not_promoted_when_the_primary_leaves_until_it_bids_as_high(
    client, connect, bmv2_differs
):
    backup = connect()
    backup.bid(5)
    client.close()
    bmv2_differs("promotes the backup at once")
    assert backup.standing() == ("NOT_FOUND", 10)
    assert status_of(backup.write, UPDATE) == "PERMISSION_DENIED"
    assert backup.bid(10) == ("OK", 10)
    backup.write(UPDATE)


def test_a_primary_that_has_left_cannot_write(client):
    client.close()
    assert status_of(client.write, UPDATE) == "PERMISSION_DENIED"


def test_a_primary_that_lowers_its_id_leaves_the_switch_with_none(client, connect, bmv2_differs):
    backup = connect()
    backup.bid(5)
    bmv2_differs("keeps the highest live id as primary")
    assert client.bid(7) == backup.standing() == ("NOT_FOUND", 10)


def test_clients_with_no_election_id_never_become_primary(connect, bmv2_differs):
    bmv2_differs("takes an unset election id for 0")
    assert connect().bid(None) == connect().bid(None) == ("NOT_FOUND", 0)


def test_a_stream_for_another_device_is_ended(connect, bmv2_differs):
    bmv2_differs("accepts a stream for any device")
    assert status_of(connect().bid, 1, device_id=2) == "NOT_FOUND"


def test_a_stream_cannot_change_its_device(client):
    assert status_of(client.bid, 10, device_id=2) == "FAILED_PRECONDITION"


def test_a_named_role_is_refused(connect, bmv2_differs):
    bmv2_differs("accepts named roles")
    assert status_of(connect().bid, 1, role={"name": "routing"}) == "UNIMPLEMENTED"


def test_reading_needs_no_arbitration_and_writing_does(client, connect):
    stranger = connect()
    assert len(stranger.read(default("keyless"))) == 1
    assert stranger.get_config().HasField("p4info")
    assert status_of(stranger.write, UPDATE) == "PERMISSION_DENIED"
    assert status_of(stranger.set_config) == "PERMISSION_DENIED"


def test_requests_for_another_device_are_not_found(client, bmv2_differs):
    bmv2_differs("answers PERMISSION_DENIED")
    assert status_of(client.write, UPDATE, device_id=2) == "NOT_FOUND"
    assert status_of(client.read, entry("by_exact"), device_id=2) == "NOT_FOUND"
