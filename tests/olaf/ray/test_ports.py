import socket
import sys
from contextlib import ExitStack

import pytest

from olaf import RunError
from olaf.launch import ports
from olaf.launch.ray.cluster import _node_ports

NODE_IP = "127.0.0.2"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="loopback has one address")


def test_a_port_is_taken_if_something_listens_on_the_nodes_address_alone(monkeypatch):
    with socket.create_server((NODE_IP, 0)) as other, ExitStack() as stack:
        taken = other.getsockname()[1]
        monkeypatch.setattr(ports, "_PORTS", range(taken, taken + 1))
        with pytest.raises(RunError, match="no port"):
            _node_ports(1, stack)


def test_a_role_can_listen_on_a_port_that_is_reserved_for_it():
    with ExitStack() as stack:
        (port,) = _node_ports(1, stack)
        assert stack.enter_context(socket.create_server((NODE_IP, port))).getsockname()[1] == port
