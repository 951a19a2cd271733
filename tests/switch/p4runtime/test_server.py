import contextlib
import socket

import pytest
from finsy.proto import p4r

from olaf_switch import Switch
from olaf_switch.p4runtime import ListenError, P4RuntimeServer
from olaf_switch.p4runtime.service import MAX_STREAMS
from tests.switch.p4runtime import targets
from tests.switch.p4runtime.client import Client, status_of


@pytest.mark.parametrize("address", ["0", ":0", "localhost:0"])
def test_the_server_listens_on_loopback_unless_told_otherwise(address):
    with P4RuntimeServer(Switch(), address) as server:
        assert server.address == f"127.0.0.1:{server.port}"
        socket.create_connection(("127.0.0.1", server.port)).close()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_two_servers_never_share_a_port(host):
    with P4RuntimeServer(Switch()) as first, pytest.raises(ListenError, match="port is taken"):
        P4RuntimeServer(Switch(), f"{host}:{first.port}")


def test_no_other_program_can_join_the_servers_port():
    with P4RuntimeServer(Switch()) as server, pytest.raises(OSError, match="in use"):
        socket.create_server(("127.0.0.1", server.port), reuse_port=True)


def test_a_port_that_a_launcher_holds_in_reserve_can_be_served_again_and_again():
    with socket.socket() as reserve:
        reserve.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserve.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserve.getsockname()[1]}"
        for _ in range(2):
            with P4RuntimeServer(Switch(), address), targets.connect(address) as channel:
                assert Client(channel, None).bid(1) == ("OK", 1)


@pytest.mark.parametrize("address", ["", "localhost", "127.0.0.1:70000"])
def test_a_malformed_address_is_explained(address):
    with pytest.raises(ListenError, match="write it as"):
        P4RuntimeServer(Switch(), address)


def test_streams_cannot_use_up_the_servers_threads():
    with P4RuntimeServer(Switch()) as server, targets.connect(server.address) as channel:
        clients = [Client(channel, None) for _ in range(MAX_STREAMS)]
        for client in clients:
            client.bid(None)
        assert status_of(Client(channel, None).bid, None) == "RESOURCE_EXHAUSTED"
        clients[0].stub.Capabilities(p4r.CapabilitiesRequest())
        clients[0].close()
        with contextlib.closing(Client(channel, None)) as newcomer:
            assert newcomer.bid(1) == ("OK", 1)
