import pytest
from pydantic import ValidationError

from olaf_core.sites import Address, ServerSite


def test_an_address_is_parsed_with_its_own_port_or_the_default():
    assert Address.parse("10.0.0.9:5000", default_port=7).socket == ("10.0.0.9", 5000)
    assert Address.parse("10.0.0.9", default_port=7).socket == ("10.0.0.9", 7)


def test_two_spellings_of_a_mac_are_one_address():
    upper = Address(ip="10.0.0.9", udp_port=1, mac="02:00:00:00:00:AB")
    assert upper == Address.parse("10.0.0.9:1", mac="02:00:00:00:00:ab")


def test_port_zero_may_come_from_a_packet_but_is_no_place_for_a_server():
    heard = Address(ip="10.0.0.9", udp_port=0)
    with pytest.raises(ValidationError, match="0 is not a port"):
        ServerSite(address=heard, grpc="127.0.0.1:7400")


@pytest.mark.parametrize("grpc", ["server:7400", "ps-0.olaf.svc:7400", "[::1]:7400"])
def test_grpc_may_be_at_a_name_or_an_ipv6_address(grpc):
    assert ServerSite(address=Address.parse("10.0.0.9:7400"), grpc=grpc).grpc == grpc
