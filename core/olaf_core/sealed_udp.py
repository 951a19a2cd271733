"""A worker's or a server's socket when the deployment has a shared secret."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from olaf_core.credentials import SECRET_VARIABLE, shared_secret, tls_files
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
    if secret := shared_secret():
        return SealedSocket(address, Seal(secret, job.run_id))
    if not address[0].startswith("127.") and tls_files():
        log.warning("TLS does not cover UDP, by which anyone may join; set %s too", SECRET_VARIABLE)
    return UdpSocket(address)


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

    Switches rewrite segments and ACKs, so those have no seal. A worker knows its switch from the
    plan. A server takes segments and probes only from where a worker's sealed message last came:
    its own prove nothing, since anyone may have one by probing.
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
            return datagram if len(datagram) > 1 and self._may_send(sender, datagram[1]) else b""
        if (message := self._seal.open(datagram)) is None:
            self._warn_once(sender)
            return b""
        if _goes_up(message[1]):
            self._switch = sender
        return message

    def _may_send(self, sender: Peer, kind: int) -> bool:
        # `olaf doctor` probes a path before any worker has joined.
        is_first_probe = self._switch is None and kind == Kind.PROBE
        return sender == self._switch or is_first_probe or not _goes_up(kind)

    def _warn_once(self, sender: Peer) -> None:
        if not self._has_warned:
            self._has_warned = True
            advice = f"all roles need the same {SECRET_VARIABLE} and the same plan"
            log.warning("dropping what comes by %s:%d without a valid seal; %s", *sender, advice)


def _goes_up(kind: int) -> bool:
    return kind < Kind.ACK
