"""Real BMv2 as a target, driven through its gRPC dataplane, which needs no root."""

import json
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from olaf.launch.ports import free_ports
from olaf_core.program import LOOP_PORT, LOOP_RETURN_PORT, Program

BINARY = "simple_switch_grpc"
PACKET_STREAM = "/p4.bm.DataplaneInterface/PacketStream"
_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
]


def is_installed():
    return shutil.which(BINARY) is not None


class Bmv2:
    """Starts blank. `address` serves P4Runtime, and `program` is what a controller should load.

    It has no CPU port, so the answer to a PEEK leaves like any other frame.
    """

    options = ()

    def __init__(self, program=None):
        self._source = program or Program.at(None)
        self._running = ExitStack()
        self._folder = tempfile.TemporaryDirectory(prefix="olaf-bench-")
        self.program = _on_virtual_clock(self._source, Path(self._folder.name))
        self.address = None
        self.start()

    def start(self):
        ports = free_ports(self._running)
        self.address = self.address or f"127.0.0.1:{next(ports)}"
        dataplane = f"127.0.0.1:{next(ports)}"
        command = [BINARY, "--no-p4", "--device-id", "1", "--"]
        command += ["--grpc-server-addr", self.address, "--dp-grpc-server-addr", dataplane]
        process = subprocess.Popen([*command, *self.options], stdout=subprocess.DEVNULL)
        self._running.enter_context(process)
        self._running.callback(process.kill)
        try:
            self._connect(dataplane)
        except BaseException:
            self.close()
            raise

    def close(self):
        self._running.close()

    def exchange(self, port, frame, now_us):
        """Runs a frame to completion, and returns each (port, frame) that leaves."""
        assert len(frame) < 6 or frame[:6] == now_us.to_bytes(6), "see _on_virtual_clock"
        return self.exchange_all([(port, frame)])

    def exchange_all(self, arrivals):
        """Quicker, but deterministic only if no frame before the last starts the drain."""
        departures = []
        while arrivals:
            left = self._pass(arrivals)
            departures += [(port, frame) for port, frame in left if port != LOOP_PORT]
            arrivals = [(LOOP_RETURN_PORT, frame) for port, frame in left if port == LOOP_PORT]
        return departures

    def _connect(self, dataplane):
        with grpc.insecure_channel(self.address, _OPTIONS) as control:
            grpc.channel_ready_future(control).result(timeout=60)
        channel = self._running.enter_context(grpc.insecure_channel(dataplane, _OPTIONS))
        codec = packet_message().SerializeToString, packet_message().FromString
        self._send_one = channel.unary_stream(PACKET_STREAM, *codec)
        self._send_many = channel.stream_stream(PACKET_STREAM, *codec)

    def _pass(self, arrivals):
        """BMv2 ends the stream only when no packet is left inside it, so nothing is timed."""
        packets = [packet_message()(device_id=1, port=port, frame=data) for port, data in arrivals]
        if len(packets) == 1:  # Needs no thread to feed it.
            replies = self._send_one(packets[0], timeout=120, wait_for_ready=True)
        else:
            replies = self._send_many(iter(packets), timeout=120, wait_for_ready=True)
        return [(reply.port, reply.frame) for reply in replies]


def _on_virtual_clock(program, folder):
    """A copy that takes the time from the frame's destination MAC, which OLAF never reads."""

    def redirect(node):
        if node == {"type": "field", "value": ["standard_metadata", "ingress_global_timestamp"]}:
            return {"type": "field", "value": ["ethernet", "dst"]}
        return node

    copy = Program(folder / "clocked.json")
    copy.json.write_text(json.dumps(json.loads(program.json.read_bytes(), object_hook=redirect)))
    shutil.copyfile(program.p4info, copy.p4info)
    return copy


@cache
def packet_message():
    file = descriptor_pb2.FileDescriptorProto(name="packet.proto", syntax="proto3")
    fields = file.message_type.add(name="Packet").field
    fields.add(name="device_id", number=2, type="TYPE_UINT64")
    fields.add(name="port", number=3, type="TYPE_UINT32")
    fields.add(name="frame", number=4, type="TYPE_BYTES")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())["Packet"]
