"""The log that a traced program and the engine write to, one event at a time."""

import zlib
from enum import IntEnum

from olaf_switch.native.memory import Struct


class EventKind(IntEnum):
    """The comments name each event's three numbers."""

    ARRIVAL = 0  # how many frames have come in
    INGRESS = 1  # port, instance type, time
    EGRESS = 2  # port, instance type, time
    STATE = 3  # parser state
    PARSER_ERROR = 4  # error
    TABLE = 5  # table, whether it hit, action
    CONDITION = 6  # conditional, outcome
    MESSAGE = 7  # format
    ARGUMENT = 8  # 64 bits of an argument of the last message, lowest first; whether more follow
    OUTCOME = 9  # outcome, port or group or fault
    LOST = 10  # how many events found the log full


class Outcome(IntEnum):
    DROP = 0
    UNICAST = 1
    MULTICAST = 2
    CLONE = 3
    RESUBMIT = 4
    RECIRCULATE = 5
    TRANSMIT = 6
    FAULT = 7


class Event(Struct):
    kind: int
    first: int
    second: int
    third: int


class EventLog(Struct):
    events: Event
    capacity: int
    count: int
    """Goes on past the capacity, which shows that events were lost."""


def record(log: EventLog | None, kind: int, first: int, second: int, third: int) -> None:
    if log is None:
        return
    if log.count < log.capacity:
        event = log.events + log.count
        event.kind = kind
        event.first = first
        event.second = second
        event.third = third
    log.count += 1


def format_id(text: str) -> int:
    """Runs in Python. Stands for a log_msg format string in the log."""
    return zlib.crc32(text.encode())
