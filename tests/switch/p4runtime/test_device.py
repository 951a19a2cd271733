"""What only the embedded switch has: entities with no socket, and its own refusals."""

import json

import pytest
from finsy.proto import p4r

from olaf_switch import InvalidArgumentError, Replica, Switch, UnsupportedError
from olaf_switch.p4runtime import BatchError, Device
from tests.switch.p4runtime.messages import (
    CONFIG,
    ID,
    P4INFO,
    PROGRAM,
    Part,
    call,
    default,
    entity,
    entry,
    exact,
    frame,
    insert,
    modify,
)

RECONCILE = p4r.SetForwardingPipelineConfigRequest.RECONCILE_AND_COMMIT
ENTRY = entry("by_exact", exact(1), does=call("mark", 7))


@pytest.fixture
def switch():
    return Switch()


@pytest.fixture
def device(switch):
    device = Device(switch)
    device.install(P4INFO, PROGRAM.read_bytes())
    return device


def replication(**fields):
    return p4r.PacketReplicationEngineEntry(**fields)


def test_updates_apply_with_no_server(switch, device):
    device.write([insert(ENTRY)])
    assert switch.inject(0, frame(Part.by_exact, 1)) == [(1, frame(Part.by_exact, 1, 7))]
    assert device.read([entity(entry("by_exact"))]) == [entity(ENTRY)]


def test_a_read_shows_what_was_written_to_the_switch_directly(switch, device):
    device.write([insert(replication(multicast_group_entry={"multicast_group_id": 1}))])
    switch.multicast_groups.modify(1, [Replica(4, 2)])
    [found] = device.read([entity(replication(multicast_group_entry={}))])
    replicas = found.packet_replication_engine_entry.multicast_group_entry.replicas
    assert list(replicas) == [p4r.Replica(port=b"\4", instance=2)]


def test_a_table_that_p4c_optimised_away_is_not_found_and_harms_nothing(switch):
    device = Device(switch)
    device.install(P4INFO, PROGRAM.read_bytes().replace(b"Probe.by_exact", b"Probe.other"))
    assert len(device.read([entity(p4r.TableEntry())])) == 2
    with pytest.raises(BatchError, match="the program has no table"):
        device.write([insert(ENTRY)])


def test_an_entry_with_a_bad_meter_is_not_half_written(device):
    bad = entry("policed", exact(1), does=call("police"), meter_config={"cir": 2, "pir": 1})
    with pytest.raises(BatchError, match="committed rate"):
        device.write([insert(bad)])
    assert device.read([entity(entry("policed"))]) == []


UNSUPPORTED = {
    "digest_entry": insert(p4r.DigestEntry(digest_id=1)),
    "extern_entry": insert(p4r.ExternEntry(extern_id=1)),
    "one-shot": insert(entry("indirect", exact(1), action={"action_profile_action_set": {}})),
    "default entry": modify(default("by_exact", counter_data={})),
    "colour": modify(p4r.MeterEntry(meter_id=ID["limiter"], counter_data={})),
    "packet_length_bytes": insert(
        replication(clone_session_entry={"session_id": 1, "packet_length_bytes": 64})
    ),
}


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_what_is_not_supported_is_refused_by_name(device, name):
    with pytest.raises(BatchError, match=name) as caught:
        device.write([UNSUPPORTED[name]])
    assert isinstance(caught.value.outcomes[0], UnsupportedError)


def test_reconciling_keeps_counters_and_registers(switch, device):
    device.write([insert(ENTRY)])
    for packet in (frame(Part.by_exact, 1), frame(Part.count, 2), frame(Part.swap, 3, 9)):
        switch.inject(0, packet)
    state = [entity(m()) for m in (p4r.DirectCounterEntry, p4r.CounterEntry, p4r.RegisterEntry)]
    before = device.read(state)
    device.configure(RECONCILE, CONFIG)
    assert device.read(state) == before


def test_reconciling_with_a_program_too_small_for_the_state_changes_nothing(device):
    entries = [entry("by_exact", exact(key), does=call("mark", 7)) for key in (1, 2)]
    device.write(map(insert, entries))
    program = json.loads(PROGRAM.read_bytes())
    for table in program["pipelines"][0]["tables"]:
        table["max_size"] = 1 if table["name"] == "Probe.by_exact" else table["max_size"]
    smaller = p4r.ForwardingPipelineConfig(
        p4info=P4INFO, p4_device_config=json.dumps(program).encode()
    )
    with pytest.raises(InvalidArgumentError, match="by_exact is full"):
        device.configure(RECONCILE, smaller)
    assert device.read([entity(entry("by_exact"))]) == list(map(entity, entries))
