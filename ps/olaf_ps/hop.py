"""The switch next to the server: which life of it is heard, and which of its segments are new.

No check covers its epoch or its sequence numbers, so neither moves far on one datagram's word.
"""

from collections import OrderedDict

from olaf_core.wire.layouts import Message
from olaf_core.wire.serial import WINDOW, ReplayWindow, ahead

_WITNESSES = 3
_WINDOWS_KEPT = 64
_FINGERPRINTS = 4096
_ALL_SEEN = 2**WINDOW - 1


class _Window(ReplayWindow):
    """Also refuses a number that is too far from the last to believe."""

    def __init__(self) -> None:
        super().__init__()
        self._is_settled = False
        self._strays: list[int] = []
        self._strays_beside: int | None = None

    def accept(self, seq: int) -> bool:
        if seq - 1 == self.newest:
            self.newest, self._seen, self._is_settled = seq, (self._seen << 1 | 1) & _ALL_SEEN, True
            return True
        if self.newest is not None and not -WINDOW < (lead := ahead(seq, self.newest)) < WINDOW:
            # It goes back only from a number that no other has followed.
            if (lead < 0 and self._is_settled) or not self._is_borne_out(seq):
                return False
            self.newest, self._seen = seq, _ALL_SEEN
            return True
        return super().accept(seq)

    def _is_borne_out(self, seq: int) -> bool:
        """By other numbers near it, which came since the window last moved."""
        if self._strays_beside != self.newest:
            self._strays, self._strays_beside = [], self.newest
        near = [s for s in self._strays[1 - _WITNESSES :] if 0 < abs(ahead(seq, s)) < WINDOW]
        self._strays = [*near, seq]
        return len(self._strays) >= _WITNESSES


class Hop:
    def __init__(self, quiet_us: int) -> None:
        self.epoch = 0
        self._quiet_us = quiet_us
        self._heard_us = 0
        self.window = _Window()
        self._windows: OrderedDict[int, _Window] = OrderedDict()
        self._witnesses: list[Message] = []
        self._fingerprints: set[int] = set()
        self._older_fingerprints: set[int] = set()

    @property
    def credit(self) -> int | None:
        return self.window.newest

    def follow(self, message: Message, now_us: int) -> bool:
        """Whether a message of this run came from the switch as it is now.

        A switch whose epoch has gone back is followed too, once the later one has fallen silent.
        """
        if message.epoch != self.epoch:
            if self.epoch and not self._is_succeeded(message, now_us):
                return False
            self.epoch, self.window = message.epoch, self._windows.pop(message.epoch, _Window())
            self._windows[self.epoch] = self.window
            if len(self._windows) > _WINDOWS_KEPT:
                self._windows.popitem(last=False)
        self._heard_us = now_us
        self._witnesses.clear()
        return True

    def is_copy(self, worker: int, shard: int, generated_us: int, check: int) -> bool:
        """Knows a recent segment by its content, in case a copy of it had its number damaged."""
        fingerprint = hash((worker, shard, generated_us, check))
        if fingerprint in self._fingerprints or fingerprint in self._older_fingerprints:
            return generated_us != 0  # Without a time, two updates may well be the same.
        if len(self._fingerprints) >= _FINGERPRINTS:
            self._older_fingerprints, self._fingerprints = self._fingerprints, set()
        self._fingerprints.add(fingerprint)
        return False

    def _is_succeeded(self, message: Message, now_us: int) -> bool:
        others = [m for m in self._witnesses if m.epoch == message.epoch and m != message]
        self._witnesses = [*others[1 - _WITNESSES :], message]
        is_later = ahead(message.epoch, self.epoch) > 0
        is_silent = now_us - self._heard_us > self._quiet_us
        return len(self._witnesses) >= _WITNESSES and (is_later or is_silent)
