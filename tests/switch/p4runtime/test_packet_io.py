import pytest
from finsy.proto import p4r, rpc_code

from tests.switch.p4runtime.messages import Part, frame, raw
from tests.switch.p4runtime.targets import CPU_PORT


def metadata(*values):
    return [p4r.PacketMetadata(metadata_id=i, value=raw(v)) for i, v in enumerate(values, start=1)]


def test_a_packet_for_the_cpu_port_reaches_the_primary_with_its_header_as_metadata(client):
    client.exchange(300, frame(Part.punt))
    expected = p4r.PacketIn(payload=frame(Part.punt), metadata=metadata(300, 0x55))
    assert client.receive().packet == expected


def test_a_packet_out_enters_on_the_cpu_port_behind_its_metadata(client):
    client.send(packet={"payload": frame(0), "metadata": metadata(CPU_PORT, 0x21)[::-1]})
    echo = p4r.PacketIn(payload=frame(0, result=0x21), metadata=metadata(CPU_PORT, 0x55))
    assert client.receive().packet == echo


def test_a_backup_gets_no_packets(client, connect):
    backup = connect()
    backup.bid(5)
    client.exchange(0, frame(Part.punt))
    assert client.receive().HasField("packet")
    assert backup.bid(6) == ("ALREADY_EXISTS", 10)


@pytest.mark.parametrize("values", [(1,), (1, 1, 1), (512, 1)], ids=["missing", "extra", "wide"])
@pytest.mark.usefixtures("needs_stream_errors")
def test_a_packet_out_with_wrong_metadata_is_sent_back_in_an_error(client, values):
    packet = p4r.PacketOut(payload=frame(0), metadata=metadata(*values))
    client.send(packet=packet)
    error = client.receive().error
    assert error.canonical_code == rpc_code.INVALID_ARGUMENT
    assert error.packet_out.packet_out == packet


@pytest.mark.usefixtures("needs_stream_errors")
def test_a_backup_cannot_send_packets(client, connect):
    backup = connect()
    backup.bid(5)
    backup.send(packet={"payload": frame(0), "metadata": metadata(1, 1)})
    assert backup.receive().error.canonical_code == rpc_code.PERMISSION_DENIED
