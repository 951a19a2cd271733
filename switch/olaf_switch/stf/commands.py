"""The commands of an STF file, as data."""

from dataclasses import dataclass
from pathlib import Path


class StfError(ValueError):
    """A line that cannot be read, or that does not fit the program."""

    def __init__(self, path: Path, line: int, cause: object) -> None:
        super().__init__(f"{path}:{line}: {cause}")


@dataclass(frozen=True)
class Send:
    port: int
    data: bytes


@dataclass(frozen=True)
class Expect:
    """The next packet on a port starts with `digits`, in which `*` is any hex digit."""

    port: int
    digits: str
    whole: bool  # Nothing may follow the digits.


@dataclass(frozen=True)
class ExpectAnything:
    port: int


@dataclass(frozen=True)
class ExpectNothingElse:
    """`no_packet`: ports that the file never names must be silent too."""


@dataclass(frozen=True)
class Call:
    action: str
    arguments: dict[str, int]


@dataclass(frozen=True)
class Add:
    table: str
    priority: int | None
    keys: dict[str, str]  # Left as text: what `0x0a**` means depends on the key's kind and width.
    call: Call
    label: str | None


@dataclass(frozen=True)
class SetDefault:
    table: str
    call: Call


@dataclass(frozen=True)
class RemoveAll:
    """Delete every entry that the file has added."""


@dataclass(frozen=True)
class CheckCounter:
    counter: str
    index: int | str  # The label of an entry, for a direct counter.
    unit: str
    comparison: str
    value: int


@dataclass(frozen=True)
class Wait:
    """Nothing to do: the embedded switch finishes each packet before the next line."""


@dataclass(frozen=True)
class Control:
    """A command that STF borrows from BMv2's command line, such as `mc_mgrp_create 1`."""

    verb: str
    name: str  # Of the register, counter or meter; empty for the other commands.
    numbers: tuple[int, ...]
    rates: tuple[tuple[float, int], ...] = ()  # A meter's units per microsecond, and burst.


Command = (
    Send
    | Expect
    | ExpectAnything
    | ExpectNothingElse
    | Add
    | SetDefault
    | RemoveAll
    | CheckCounter
    | Wait
    | Control
)


@dataclass(frozen=True)
class Script:
    path: Path
    commands: dict[int, Command]  # By line number, in order.
