"""The two servers under test. Each gives an address, and a way to pass a packet through."""

import contextlib
import socket
import subprocess

import grpc

from olaf_switch import Switch
from olaf_switch.p4runtime import P4RuntimeServer
from tests.bench.bmv2 import PACKET_STREAM, packet_message

CPU_PORT = 510


@contextlib.contextmanager
def embedded():
    switch = Switch(cpu_port=CPU_PORT)

    def exchange(port, frame):
        """Stands in for a Datapath, which hands the CPU port's frames to the server."""
        departures = switch.inject(port, frame)
        for data in (data for out_port, data in departures if out_port == CPU_PORT):
            switch.on_packet_in(data)
        return sorted(departure for departure in departures if departure[0] != CPU_PORT)

    with P4RuntimeServer(switch) as server:
        yield server.address, exchange


@contextlib.contextmanager
def bmv2():
    address, packet_address = _free_address(), _free_address()
    command = ["simple_switch_grpc", "--no-p4", "--device-id", "1", "--"]
    command += ["--grpc-server-addr", address, "--dp-grpc-server-addr", packet_address]
    command += ["--cpu-port", str(CPU_PORT)]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL) as process,
        connect(packet_address) as channel,
    ):
        try:
            grpc.channel_ready_future(channel).result(timeout=30)
            yield address, _packet_exchange(channel)
        finally:
            process.kill()


def connect(address):
    options = [("grpc.enable_http_proxy", 0), ("grpc.initial_reconnect_backoff_ms", 100)]
    return grpc.insecure_channel(address, options)


def _free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def _packet_exchange(channel):
    """BMv2 ends this stream only when no packet is left inside it, so nothing is timed."""
    packet = packet_message()
    stream = channel.stream_stream(PACKET_STREAM, packet.SerializeToString, packet.FromString)

    def exchange(port, frame):
        replies = stream(iter([packet(device_id=1, port=port, frame=frame)]), timeout=30)
        return sorted((reply.port, reply.frame) for reply in replies)

    return exchange
