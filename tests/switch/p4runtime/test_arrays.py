"""Counters, registers and meters, both indexed and direct."""

import pytest
from finsy.proto import p4d, p4r

from tests.switch.p4runtime.client import status_of
from tests.switch.p4runtime.messages import (
    ID,
    Part,
    call,
    default,
    delete,
    entry,
    exact,
    insert,
    modify,
    raw,
)

GREEN, YELLOW, RED = range(3)
SLOW = p4r.MeterConfig(cir=1, cburst=1, pir=1, pburst=2)


def at(index):
    return None if index is None else p4r.Index(index=index)


def count(packets):
    return p4r.CounterData(packet_count=packets, byte_count=4 * packets)


def seen(index=None, data=None):
    return p4r.CounterEntry(counter_id=ID["seen"], index=at(index), data=data)


def hits(table_entry, data=None):
    return p4r.DirectCounterEntry(table_entry=table_entry, data=data)


def cell(name, index=None, value=None):
    data = None if value is None else p4d.P4Data(bitstring=raw(value))
    return p4r.RegisterEntry(register_id=ID[name], index=at(index), data=data)


def limiter(index=None, config=None):
    return p4r.MeterEntry(meter_id=ID["limiter"], index=at(index), config=config)


@pytest.fixture
def registers(client, bmv2_differs):
    bmv2_differs("cannot read or write registers")
    return client


def test_a_counter_is_read_by_index_by_id_and_by_wildcard(client):
    for index in (0, 2, 2):
        client.probe(Part.count, index)
    everything = [seen(index, count(packets)) for index, packets in enumerate([1, 0, 2, 0])]
    assert client.read(seen(0)) == everything[:1]
    assert client.read(seen()) == client.read(p4r.CounterEntry()) == everything


def test_a_counter_is_written_at_one_index_or_at_all(client, bmv2_differs):
    client.write(modify(seen(1, count(9))))
    client.probe(Part.count, 1)
    assert [item.data for item in client.read(seen())] == [count(n) for n in (0, 10, 0, 0)]
    bmv2_differs("cannot write every index at once")
    client.write(modify(seen(None, count(5))))
    assert [item.data for item in client.read(seen())] == [count(5)] * 4


def test_a_counter_write_with_no_data_changes_nothing(client, bmv2_differs):
    client.probe(Part.count, 1)
    client.write(modify(seen(1)))
    bmv2_differs("zeroes the counter")
    assert client.read(seen(1)) == [seen(1, count(1))]


def test_a_counter_index_must_lie_in_the_array(client, bmv2_differs):
    assert client.refusal(modify(seen(-1, count(0)))) == "INVALID_ARGUMENT"
    bmv2_differs("answers UNKNOWN")
    assert client.refusal(modify(seen(4, count(0)))) == "OUT_OF_RANGE"
    assert status_of(client.read, seen(4)) == ["OUT_OF_RANGE"]


@pytest.mark.parametrize("update", [insert, delete])
def test_cells_of_an_array_can_only_be_modified(client, update, bmv2_differs):
    if update is delete:
        bmv2_differs("accepts a DELETE")
    for message in (seen(0, count(0)), limiter(0, SLOW), hits(default("by_exact"), count(0))):
        assert client.refusal(update(message)) == "INVALID_ARGUMENT"


def test_a_direct_counter_is_read_alone_or_with_its_entry(client):
    key, mark = entry("by_exact", exact(1)), call("mark", 1)
    client.write(insert(entry("by_exact", exact(1), does=mark, counter_data=count(5))))
    client.probe(Part.by_exact, 1)
    assert client.read(hits(key)) == client.read(hits(entry("by_exact"))) == [hits(key, count(6))]
    assert client.read(entry("by_exact", counter_data={}))[0].counter_data == count(6)
    assert not client.read(entry("by_exact"))[0].HasField("counter_data")


def test_a_direct_counter_survives_a_modify_and_not_a_delete(client):
    key, full = entry("by_exact", exact(1)), entry("by_exact", exact(1), does=call("mark", 1))
    client.write(insert(full))
    client.write(modify(hits(key, count(3))))
    client.write(modify(full))
    assert client.read(hits(key)) == [hits(key, count(3))]
    client.write(delete(key))
    client.write(insert(full))
    assert client.read(hits(key)) == [hits(key, count(0))]


def test_the_direct_counter_of_an_absent_entry_is_not_found(client, bmv2_differs):
    bmv2_differs("answers INVALID_ARGUMENT")
    assert status_of(client.read, hits(entry("by_exact", exact(1)))) == ["NOT_FOUND"]


def test_a_register_is_shared_with_the_program(registers):
    registers.write(modify(cell("cells", 2, 0xF12)))
    assert registers.read(cell("cells", 2)) == [cell("cells", 2, 0xF12)]
    assert registers.probe(Part.swap, 2, result=0x34) == 0x12
    values = enumerate([0, 0, 0x34, 0])
    assert registers.read(cell("cells")) == [cell("cells", i, value) for i, value in values]


def test_a_signed_register_uses_twos_complement(registers):
    registers.write(modify(cell("offsets", 0, b"\xff\xfe")), modify(cell("offsets", 1, b"\0\x80")))
    assert [item.data.bitstring for item in registers.read(cell("offsets"))] == [b"\xfe", b"\0\x80"]


def test_a_register_refuses_what_does_not_fit(registers):
    assert registers.refusal(modify(cell("cells", 0, 0x1000))) == "INVALID_ARGUMENT"
    assert registers.refusal(modify(cell("offsets", 0, b"\0\x80\0"))) == "INVALID_ARGUMENT"
    assert registers.refusal(modify(cell("cells", 0))) == "INVALID_ARGUMENT"
    assert registers.refusal(modify(cell("cells", 4, 1))) == "OUT_OF_RANGE"


def test_a_meter_colours_packets_until_it_is_reset(client):
    client.write(modify(limiter(1, SLOW)))
    assert client.read(limiter()) == [limiter(0), limiter(1, SLOW)]
    assert client.probe(Part.meter, 1) == GREEN
    assert {client.probe(Part.meter, 1) for _ in range(4)} > {RED}
    client.write(modify(limiter(1)))
    assert client.read(limiter(1)) == [limiter(1)]
    assert client.probe(Part.meter, 1) == GREEN


def test_a_meter_needs_a_peak_rate_no_lower_than_its_committed_rate(client, bmv2_differs):
    bmv2_differs("answers UNKNOWN")
    backward = p4r.MeterConfig(cir=2, cburst=1, pir=1, pburst=1)
    assert client.refusal(modify(limiter(0, backward))) == "INVALID_ARGUMENT"


def test_a_direct_meter_is_set_with_its_entry_and_reset_by_a_modify_without_it(
    client, bmv2_differs
):
    key, police = entry("policed", exact(1)), call("police")
    meter = p4r.DirectMeterEntry(table_entry=key)
    client.write(insert(entry("policed", exact(1), does=police, meter_config=SLOW)))
    assert client.read(meter)[0].config == SLOW
    assert client.read(entry("policed", meter_config={}))[0].meter_config == SLOW
    assert RED in {client.probe(Part.policed, 1) for _ in range(5)}
    client.write(modify(entry("policed", exact(1), does=police)))
    bmv2_differs("keeps the old rates")
    assert client.read(meter) == [meter]
