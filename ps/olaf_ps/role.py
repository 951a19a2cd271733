"""The parameter server as a process: its socket, its clock and its checkpoints."""

import logging
from contextlib import closing
from pathlib import Path
from threading import Event, Lock

from olaf_core.checkpoint import Checkpoint
from olaf_core.clock import now_us
from olaf_core.native import preload
from olaf_core.plan import JobPlan
from olaf_core.sealed_udp import open_socket, with_room_for_seals
from olaf_core.udp import Peer, UdpSocket
from olaf_core.wire.serial import new_epoch
from olaf_ps.export import exporting
from olaf_ps.saving import Saver
from olaf_ps.server import ParameterServer
from olaf_ps.service import Service, serving

log = logging.getLogger(__name__)


def run_server(job: JobPlan, checkpoint_path: Path, stop: Event) -> None:
    """Goes on from the checkpoint, and leaves a newer one in its place."""
    job = with_room_for_seals(job)
    server, lock = ParameterServer(job, Checkpoint.load(checkpoint_path), new_epoch()), Lock()
    preload()
    site = job.site
    host, _, grpc_port = site.grpc.rpartition(":")
    own_address = site.listen_ip or site.address.ip, site.address.udp_port
    with (
        exporting(job, server.trainer.history),
        closing(open_socket(own_address, job)) as udp,
        serving(Service(server, lock), f"{site.listen_ip or host}:{grpc_port}"),
        closing(Saver(checkpoint_path)) as saver,
    ):
        log.info("serving at UDP %s:%d and TCP %s", *site.address.socket, site.grpc)
        switch: Peer | None = None
        while not stop.is_set():
            save_at_us = now_us() + 1000 * job.settings.server.checkpoint_every
            while now_us() < save_at_us and not stop.is_set():
                udp.wait(server.wake_at_us - now_us())
                with lock:
                    switch = _exchange(server, udp, switch)
                server.checkpoint_fault = saver.fault
            if stop.is_set() or not saver.is_busy:  # A slow disk must not hold up packets.
                with lock:
                    checkpoint = server.checkpoint()
                saver.save(checkpoint)


def _exchange(server: ParameterServer, udp: UdpSocket, switch: Peer | None) -> Peer | None:
    """Answers go to where the switch was last heard, which may be a NAT's address."""
    if (index := server.receive_all(udp.read(), now_us())) is not None:
        switch = udp.sender_of(index)
    outgoing = server.poll(now_us())
    if switch:
        udp.send(outgoing, switch)
    return switch
