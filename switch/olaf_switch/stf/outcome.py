"""Compares the packets that came out with those that a script expects."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from olaf_switch.stf.commands import Expect, ExpectAnything, ExpectNothingElse, Script, Send


@dataclass(frozen=True)
class Output:
    line: int  # Of the packet that caused it.
    port: int
    data: bytes


@dataclass(frozen=True, order=True)
class Remark:
    line: int
    text: str


@dataclass(frozen=True)
class Outcome:
    failures: tuple[Remark, ...]
    notes: tuple[Remark, ...]  # What the read commands saw, and packets that went unchecked.
    packets_sent: int
    packets_received: int

    @property
    def passed(self) -> bool:
        return not self.failures


def judge(script: Script, outputs: Sequence[Output]) -> tuple[list[Remark], list[Remark]]:
    """Failures and notes. Order counts within a port; where an `expect` stands does not."""
    expected, ignored_ports = _expectations(script)
    checks_every_port = ExpectNothingElse() in script.commands.values()
    failures: list[Remark] = []
    notes: list[Remark] = []
    for port in sorted({*expected, *(output.port for output in outputs)} - ignored_ports):
        received = [output for output in outputs if output.port == port]
        if port in expected or checks_every_port:
            failures += _compare_port(port, expected.get(port, {}), received)
        else:  # p4c's harness connects only the ports that the file names.
            notes += [Remark(o.line, f"unchecked on port {port}: {o.data.hex()}") for o in received]
    return failures, notes


def _expectations(script: Script) -> tuple[dict[int, dict[int, Expect]], set[int]]:
    """By port and line, for every port that is named; and the ports on which anything goes."""
    expected: dict[int, dict[int, Expect]] = defaultdict(dict)
    anything: set[int] = set()
    for line, command in script.commands.items():
        if isinstance(command, Send):
            expected.setdefault(command.port, {})
        elif isinstance(command, Expect):
            expected[command.port][line] = command
        elif isinstance(command, ExpectAnything):
            anything.add(command.port)
    # A bare `expect` must not switch off the full ones beside it.
    return expected, {port for port in anything if not expected.get(port)}


def _compare_port(
    port: int, expected: Mapping[int, Expect], received: Sequence[Output]
) -> Iterator[Remark]:
    for line, output in zip_longest(expected, received):
        if output is None:
            yield Remark(line, f"this packet never came out of port {port}")
        elif line is None:
            yield Remark(output.line, f"unexpected packet on port {port}: {output.data.hex()}")
        elif difference := _difference(expected[line], output.data.hex()):
            both = f"expected {expected[line].digits}, got {output.data.hex()}"
            yield Remark(line, f"the packet on port {port} {difference}: {both}")


def _difference(expect: Expect, digits: str) -> str | None:
    for index, (wanted, got) in enumerate(zip(expect.digits, digits, strict=False)):
        if wanted not in ("*", got):
            return f"differs at byte {index // 2}"
    if len(digits) < len(expect.digits):
        return "is too short"
    return "is too long" if expect.whole and len(digits) > len(expect.digits) else None
