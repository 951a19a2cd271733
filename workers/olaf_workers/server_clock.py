"""What time it is at the server, whose clock may be another host's."""

from collections import deque

_EXCHANGES = 8  # Enough to hold one that met no queue, and few enough to follow drift.


class ServerClock:
    def __init__(self) -> None:
        self._bounds_us: deque[tuple[int, int]] = deque(maxlen=_EXCHANGES)
        self.offset_us = 0
        """Add it to a local time to get the server's."""

    def observe(self, asked_us: int, answered_us: int, now_us: int) -> None:
        """The server read its clock between question and answer, which bounds the offset.

        The quickest recent exchange has the tightest bounds. If they allow zero then it is zero,
        which on one machine is exact.
        """
        least_us, most_us = answered_us - now_us, answered_us - asked_us
        if not least_us <= self.offset_us <= most_us:
            self._bounds_us.clear()  # They were wrong, or of another clock.
        self._bounds_us.append((least_us, most_us))
        least_us, most_us = min(self._bounds_us, key=lambda bounds: bounds[1] - bounds[0])
        self.offset_us = 0 if least_us <= 0 <= most_us else (least_us + most_us) // 2
