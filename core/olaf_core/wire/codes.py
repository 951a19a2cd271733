"""The numbers that fields of the messages hold."""

from enum import IntEnum, IntFlag

FORMAT = 1


class Kind(IntEnum):
    SEGMENT = 1
    JOIN = 2
    PROBE = 3
    REPORT = 4
    REPAIR = 5
    READY = 6
    ACK = 16
    HEARTBEAT = 17
    CREDIT = 18
    WELCOME = 19
    ECHO = 20
    PATCH = 21
    ROUND = 22
    CARRIER = 32
    PEEK = 33


class Flag(IntFlag):
    UNRATED = 1
    CUMULATIVE = 2
    IN_ROUND = 4
    CLIPPED = 8


class QueueFlag(IntFlag):
    """The bits of an ACK's `congested` byte."""

    CONGESTED = 1
    GATHERS = 2


class Verdict(IntEnum):
    WELCOME = 0
    OTHER_MODEL = 1
    FULL = 2
    FINISHED = 3
    OTHER_RUN = 4
    SHUT_OUT = 5
