"""The one clock of a live role. Their logic never reads it: it is handed the time."""

import time


def now_us() -> int:
    return time.monotonic_ns() // 1000
