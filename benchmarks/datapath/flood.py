"""Plays a switch that always has a full segment for the server, and waits only for its credits."""

import time
from contextlib import closing
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.datapath.checkout import Checkout, Figures, cpu_s
from olaf_core.plan import JobPlan, Plan
from olaf_core.server_api import ServerClient
from olaf_core.udp import UdpSocket
from olaf_core.wire import Kind
from olaf_core.wire.layouts import ACK, PROBE, SEGMENT
from olaf_workers.sender import Sender, Update

_SHARDS = 160
_WINDOW = 512  # Enough that the server never waits for this process.
_SEQ, _VERSION, _GENERATED = (
    (SEGMENT.dtype.fields or {})[name][1] for name in ("seq", "version", "generated_us")
)


class Flood:
    def __init__(self, job: JobPlan, udp: UdpSocket) -> None:
        self._udp, self._server = udp, job.site.address.socket
        self._sent = self._credited = self._version = 0
        sender, rng = Sender(job, Random(0)), np.random.default_rng(0)
        header = {"job": 1, "cluster": 1, "epoch": 1, "server_epoch": self._server_epoch()}
        for _ in range(31):
            values = 0.01 * rng.standard_normal(job.sharding.shape.parameters, np.float32)
            sender.offer(Update(values, 0, 0, None, True), np.full(_SHARDS, -16), header, 0)
        self._segments = [bytearray(segment) for segment in sender.due(10**12)]

    def run(self, seconds: float) -> None:
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s:
            self._fill_window()
            self._udp.wait(100_000)
            for datagram in self._udp.read():
                if datagram[1] == Kind.ACK:
                    ack = ACK.unpack(datagram)
                    self._credited, self._version = ack.seq, ack.version

    def _fill_window(self) -> None:
        version, now = self._version.to_bytes(4), (time.monotonic_ns() // 1000).to_bytes(8)
        batch = []
        for seq in range(self._sent + 1, self._credited + _WINDOW + 1):
            segment = self._segments[seq % len(self._segments)]
            segment[_SEQ : _SEQ + 4], segment[_VERSION : _VERSION + 4] = seq.to_bytes(4), version
            segment[_GENERATED : _GENERATED + 8] = now
            batch.append(bytes(segment))
        self._sent += len(batch)
        self._udp.send(batch, self._server)

    def _server_epoch(self) -> int:
        for _ in range(600):
            self._udp.send([PROBE.pack(kind=Kind.PROBE, job=1, epoch=1)], self._server)
            self._udp.wait(100_000)
            for datagram in self._udp.read():
                return int(ACK.unpack(datagram).server_epoch)
        raise SystemExit("the server did not start")


def measure(checkout: Checkout, seconds: float) -> Figures:
    with TemporaryDirectory() as folder, closing(UdpSocket(("127.0.0.1", 0))) as udp:
        checkout.answer("lay_out", folder, 640 * _SHARDS)
        path = Path(folder) / "plan.json"
        job = Plan.load(path).jobs[0]
        with checkout.running("-m", "olaf", "role", "server", path) as server:
            flood = Flood(job, udp)
            began_s, began_cpu_s = time.monotonic(), cpu_s(server)
            flood.run(seconds)
            elapsed_s, spent_s = time.monotonic() - began_s, cpu_s(server) - began_cpu_s
            with closing(ServerClient(job.site.grpc)) as client:
                status = client.status()
    applied = status.counts["applied"]
    return {
        "segments_per_s": applied / elapsed_s,
        "cpu_us_per_segment": 1e6 * spent_s / applied,
        "not_applied": sum(status.counts.get(n, 0) for n in ("stale", "corrupt", "duplicate")),
        "versions_per_s": status.version / elapsed_s,
        "patch_mbit_per_s": 8e-6 * status.counts["patch_bytes"] / elapsed_s,
    }
