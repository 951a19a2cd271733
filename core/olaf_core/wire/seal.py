"""Authenticates the messages that switches pass on unread: joins, reports, patches and the like."""

import hashlib
import hmac

from olaf_core.wire.codes import Kind
from olaf_core.wire.layouts import JOIN, OLAF

SEAL_BYTES = 16


def _span(first: str, last: str) -> slice:
    fields = JOIN.dtype.fields
    assert fields
    return slice(fields[first][1], fields[last][1] + fields[last][0].itemsize)


# On the way up every switch writes its epoch, and the first one where it heard a join.
_EPOCH, _ORIGIN = _span("epoch", "epoch"), _span("switch_id", "udp_port")
_REWRITTEN: dict[int, tuple[slice, ...]] = {
    Kind.JOIN: (_EPOCH, _ORIGIN),
    Kind.REPORT: (_EPOCH,),
    Kind.REPAIR: (_EPOCH,),
    Kind.READY: (_EPOCH,),
    Kind.WELCOME: (),
    Kind.ECHO: (),
    Kind.PATCH: (),
    Kind.ROUND: (),
}


def takes_seal(datagram: bytes) -> bool:
    return len(datagram) > 1 and datagram[1] in _REWRITTEN


class Seal:
    """Its key is the run's own, so nothing that was sealed for another run opens."""

    def __init__(self, secret: bytes, run_id: str) -> None:
        key = hmac.digest(secret, b"olaf seal 1 " + run_id.encode(), "sha256")
        self._keyed = hashlib.blake2b(key=key, digest_size=SEAL_BYTES)

    def close(self, datagram: bytes) -> bytes:
        return datagram + self._tag(datagram) if takes_seal(datagram) else datagram

    def open(self, datagram: bytes) -> bytes | None:
        """A message that takes a seal without it, or None if that is missing or wrong."""
        message, tag = datagram[:-SEAL_BYTES], datagram[-SEAL_BYTES:]
        is_ours = len(message) >= OLAF.size and hmac.compare_digest(tag, self._tag(message))
        return message if is_ours else None

    def _tag(self, message: bytes) -> bytes:
        fixed = bytearray(message)
        for span in _REWRITTEN[message[1]]:
            fixed[span] = bytes(len(fixed[span]))
        tag = self._keyed.copy()
        tag.update(fixed)
        return tag.digest()
