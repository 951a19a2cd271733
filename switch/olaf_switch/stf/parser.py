"""Reads p4c's STF format: one command on each line."""

import difflib
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from olaf_switch.stf import commands
from olaf_switch.stf.commands import Call, Command, Control, Script, StfError

_NAME = r"[^\s:(),=]+"
_CALL = rf"(?P<action>{_NAME})\s*\((?P<arguments>[^()]*)\)"

# Upper case is a number, lower case a name, and "..." repeats.
_CONTROL_USAGE = {
    "mc_mgrp_create": "GROUP",
    "mc_node_create": "RID PORT...",
    "mc_node_update": "NODE PORT...",
    "mc_node_associate": "GROUP NODE",
    "mirroring_add": "SESSION PORT",
    "mirroring_add_mc": "SESSION GROUP",
    "mirroring_delete": "SESSION",
    "mirroring_get": "SESSION",
    "counter_read": "counter INDEX",
    "counter_write": "counter INDEX PACKETS BYTES",
    "register_read": "register INDEX",
    "register_write": "register INDEX VALUE",
    "register_reset": "register",
    "meter_get_rates": "meter INDEX",
    "meter_set_rates": "meter INDEX RATE:BURST RATE:BURST",
    "meter_array_set_rates": "meter RATE:BURST RATE:BURST",
}


def read_script(path: Path) -> Script:
    """Parse an STF file. Raises StfError, which names the file and the line."""
    # Commands are ASCII, so another encoding matters only in comments.
    return parse_script(path.read_text("utf-8-sig", errors="replace"), path)


def parse_script(text: str, path: Path = Path("<stf>")) -> Script:
    parsed: dict[int, Command] = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if words := line.partition("#")[0].replace('"', "").split():
            try:
                parsed[number] = _parse_command(words[0].lower(), " ".join(words[1:]))
            except ValueError as error:
                raise StfError(path, number, error) from error
    if not parsed:
        raise StfError(path, 1, "the file has no commands; start with `packet PORT HEX`")
    return Script(path, parsed)


def parse_number(text: str) -> int:
    """Decimal, `0x` or `0b`. A leading zero does not mean octal."""
    if not re.fullmatch(r"(?i)0x[0-9a-f]+|0b[01]+|[0-9]+", text):
        raise ValueError(f"{text!r} is not a number; write 10, 0x0a or 0b1010")
    return int(text) if text.isdecimal() else int(text, 0)


def _parse_command(verb: str, rest: str) -> Command:
    if verb in _PARSERS:
        return _PARSERS[verb](rest)
    if "\0" in verb:
        raise ValueError("this is not UTF-8 text; save the file as UTF-8")
    close = difflib.get_close_matches(verb, _PARSERS, n=1)
    hint = f"did you mean {close[0]!r}?" if close else "a comment starts with #"
    raise ValueError(f"unknown command {verb[:40]!r}; {hint}")


def _match(pattern: str, text: str, usage: str) -> re.Match[str]:
    found = re.fullmatch(pattern, text, re.IGNORECASE)
    if found is None:
        raise ValueError(f"expected `{usage}`")
    return found


def _hex_digits(text: str, also_allowed: str = "") -> str:
    digits = text.replace(" ", "").lower()
    if stray := re.search(rf"[^0-9a-f{also_allowed}]", digits):
        raise ValueError(f"{stray[0]!r} is not a hex digit")
    return digits


def _packet(rest: str) -> Command:
    port, data = _match(r"(\d+) (.+)", rest, "packet PORT HEX").groups()
    digits = _hex_digits(data)
    if len(digits) % 2:
        raise ValueError(f"the packet has {len(digits)} hex digits, which is not whole bytes")
    return commands.Send(int(port), bytes.fromhex(digits))


def _expect(rest: str) -> Command:
    port, data, end = _match(r"(\d+)( [^$]*)?(\$)?", rest, "expect PORT [HEX] [$]").groups()
    if not data and not end:
        return commands.ExpectAnything(int(port))
    return commands.Expect(int(port), _hex_digits(data or "", "*"), whole=bool(end))


def _pairs(text: str) -> dict[str, str]:
    """`name:value` items, apart by spaces or commas."""
    pairs: dict[str, str] = {}
    for item in text.replace(",", " ").split():
        name, _, value = item.rpartition(":")
        if not name or not value:
            raise ValueError(f"expected NAME:VALUE, not {item!r}")
        if name in pairs:
            raise ValueError(f"{name} is given twice")
        pairs[name] = value
    return pairs


def _tighten(text: str) -> str:
    return re.sub(r" ?(:|/|&&&|->) ?", r"\1", text)


def _call(found: re.Match[str]) -> Call:
    arguments = _pairs(found["arguments"])
    return Call(found["action"], {name: parse_number(text) for name, text in arguments.items()})


def _add(rest: str) -> Command:
    found = _match(
        rf"(?P<table>{_NAME}) (?:(?P<priority>\d+) )?(?P<keys>(?:\S+ )*?){_CALL}"
        rf"(?: ?= ?(?P<label>{_NAME}))?",
        _tighten(rest),
        "add TABLE [PRIORITY] KEY:VALUE... ACTION(PARAMETER:VALUE, ...) [= LABEL]",
    )
    priority = int(found["priority"]) if found["priority"] else None
    keys = _pairs(found["keys"])
    return commands.Add(found["table"], priority, keys, _call(found), found["label"])


def _setdefault(rest: str) -> Command:
    usage = "setdefault TABLE ACTION(PARAMETER:VALUE, ...)"
    found = _match(rf"(?P<table>{_NAME}) {_CALL}", _tighten(rest), usage)
    return commands.SetDefault(found["table"], _call(found))


def _check_counter(rest: str) -> Command:
    counter, index, unit, comparison, value = _match(
        rf"({_NAME}) ?\( ?({_NAME}) ?\)(?: ?(packets|bytes) ?([=!]=|[<>]=?) ?(\w+))?",
        rest,
        "check_counter COUNTER(INDEX) [packets|bytes == NUMBER]",
    ).groups()
    where = parse_number(index) if index[0].isdigit() else index.removeprefix("$")
    if unit is None:  # With no condition, the counter only has to exist.
        return commands.CheckCounter(counter, where, "packets", ">=", 0)
    return commands.CheckCounter(counter, where, unit.lower(), comparison, parse_number(value))


def _fixed(command: Command, usage: str, rest: str) -> Command:
    _match(usage.partition(" ")[2], rest, usage)
    return command


def _control(verb: str, rest: str) -> Command:
    usage, words = _CONTROL_USAGE[verb].split(), _tighten(rest).split()
    counts_agree = len(words) >= len(usage) if "..." in usage[-1] else len(words) == len(usage)
    rates = [word.split(":", 1) for word in words if ":" in word]
    if not counts_agree or len(rates) != usage.count("RATE:BURST"):
        raise ValueError(f"expected `{verb} {_CONTROL_USAGE[verb].upper()}`")
    name = words.pop(0) if usage[0].islower() else ""
    numbers = tuple(parse_number(word) for word in words if ":" not in word)
    return Control(verb, name, numbers, tuple(_rate(*pair) for pair in rates))


def _rate(per_us: str, burst: str) -> tuple[float, int]:
    if not re.fullmatch(r"\d{1,15}(\.\d+)?", per_us):
        raise ValueError(f"{per_us!r} is not a rate; write units per microsecond, such as 0.5")
    return float(per_us), parse_number(burst)


_PARSERS: dict[str, Callable[[str], Command]] = {
    "packet": _packet,
    "expect": _expect,
    "add": _add,
    "setdefault": _setdefault,
    "check_counter": _check_counter,
    "remove": partial(_fixed, commands.RemoveAll(), "remove all"),
    "no_packet": partial(_fixed, commands.ExpectNothingElse(), "no_packet"),
    "wait": partial(_fixed, commands.Wait(), "wait"),
    **{verb: partial(_control, verb) for verb in _CONTROL_USAGE},
}
