import socket
import time
from contextlib import suppress


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return f"127.0.0.1:{taken.getsockname()[1]}"


def wait_for_port(address, process):
    while process.poll() is None:
        with suppress(ConnectionError), socket.create_connection(tuple(address.split(":"))):
            return
        time.sleep(0.05)
    raise AssertionError(f"{process.args[0]} ended with {process.returncode}")


def free_udp_address():
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        return taken.getsockname()
