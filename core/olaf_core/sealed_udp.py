"""A worker's or a server's socket when the deployment has a shared secret."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from olaf_core.credentials import SECRET_VARIABLE, shared_secret
from olaf_core.datagrams import Datagrams
from olaf_core.errors import InputError
from olaf_core.experiment.topology import LEAST_MTU
from olaf_core.plan import JobPlan
from olaf_core.udp import Peer, UdpSocket
from olaf_core.wire.codes import Kind
from olaf_core.wire.layouts import BLOCK, IP_UDP_BYTES, PATCH
from olaf_core.wire.seal import SEAL_BYTES, Seal, takes_seal

log = logging.getLogger(__name__)


def open_socket(address: Peer, job: JobPlan) -> UdpSocket:
    secret = shared_secret()
    return SealedSocket(address, Seal(secret, job.run_id)) if secret else UdpSocket(address)


def with_room_for_seals(job: JobPlan) -> JobPlan:
    if not shared_secret():
        return job
    room = job.sharding.max_datagram_bytes - SEAL_BYTES
    if (largest := PATCH.size + BLOCK.size + 1 + 2 * job.sharding.values) > room:
        mtu = job.sharding.max_datagram_bytes + IP_UDP_BYTES
        raise InputError(
            f"at an MTU of {mtu}, a patch of {largest} bytes has no room for the seal of "
            f"{SECRET_VARIABLE}; set topology.mtu = {max(mtu - SEAL_BYTES, LEAST_MTU)}"
        )
    return replace(job, sharding=replace(job.sharding, max_datagram_bytes=room))


class SealedSocket(UdpSocket):
    """What it refuses arrives as an empty datagram.

    Switches rewrite segments and ACKs, so those have no seal. It takes them only from where the
    last sealed message came.
    """

    def __init__(self, address: Peer, seal: Seal) -> None:
        super().__init__(address)
        self._seal = seal
        self._switch: Peer | None = None
        self._has_warned = False

    def read(self) -> Datagrams:
        arrived = super().read()
        return arrived.hold(
            *(self._opened(one, self.sender_of(i)) for i, one in enumerate(arrived))
        )

    def send(self, datagrams: Sequence[bytes], peer: Peer) -> None:
        super().send([self._seal.close(datagram) for datagram in datagrams], peer)

    def _opened(self, datagram: bytes, sender: Peer) -> bytes:
        if not takes_seal(datagram):
            # `olaf doctor` probes a path before any worker has joined.
            is_first_probe = self._switch is None and datagram[1:2] == bytes([Kind.PROBE])
            return datagram if sender == self._switch or is_first_probe else b""
        if message := self._seal.open(datagram):
            self._switch = sender
        elif not self._has_warned:
            self._has_warned = True
            advice = f"all roles need the same {SECRET_VARIABLE} and the same plan"
            log.warning("dropping what comes by %s:%d without a valid seal; %s", *sender, advice)
        return message or b""
