"""Two-rate, three-colour meters (RFC 2698)."""

from olaf_switch.native.memory import Inline, Struct

TOKEN_PARTS = 1_000_000
"""Buckets count millionths, so a rate per second is also what each microsecond adds."""

GREEN, YELLOW, RED = range(3)


class Bucket(Struct):
    rate_per_s: int
    capacity: int
    level: int


class MeterCell(Struct):
    is_configured: int
    filled_at_us: int
    committed: Inline[Bucket]
    peak: Inline[Bucket]


def colour(meter: MeterCell, amount: int, now_us: int) -> int:
    if not meter.is_configured:
        return GREEN
    elapsed_us = max(0, now_us - meter.filled_at_us)
    meter.filled_at_us = now_us
    _fill(meter.committed, elapsed_us)
    _fill(meter.peak, elapsed_us)
    if not _take(meter.peak, amount):
        return RED
    return GREEN if _take(meter.committed, amount) else YELLOW


def _fill(bucket: Bucket, elapsed_us: int) -> None:
    if bucket.rate_per_s:
        useful_us = min(elapsed_us, bucket.capacity // bucket.rate_per_s + 1)
        bucket.level = min(bucket.capacity, bucket.level + useful_us * bucket.rate_per_s)


def _take(bucket: Bucket, amount: int) -> bool:
    if bucket.level < amount * TOKEN_PARTS:
        return False
    bucket.level -= amount * TOKEN_PARTS
    return True
