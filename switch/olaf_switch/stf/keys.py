"""What a key's text, such as `0x0a**`, means for a field of a given kind and width."""

import re

from olaf_switch.entries import Exact, Lpm, Match, Range, Ternary
from olaf_switch.stf.parser import parse_number

_BITS_PER_DIGIT = {"0x": 4, "0b": 1}


def parse_match(text: str, kind: str, width_bits: int) -> Match:
    if kind == "lpm":
        return _prefix(text, width_bits)
    if kind in ("ternary", "optional"):
        return _masked(text, width_bits)
    if kind == "range":
        low, _, high = text.partition("->")
        return Range(parse_number(low), parse_number(high or low))
    if "*" in text:
        raise ValueError(f"{text} has a wildcard, but the field's match is exact")
    return Exact(parse_number(text))


def _masked(text: str, width_bits: int) -> Ternary:
    if "&&&" in text:
        value, mask = map(parse_number, text.split("&&&", 1))
        return Ternary(value & mask, mask)
    base, digits, all_ones = text[:2].lower(), text[2:], (1 << width_bits) - 1
    if base not in _BITS_PER_DIGIT:
        return Ternary(parse_number(text), all_ones)
    # As in p4c, the digits that are not written match anything: 0x25 is 0x**25 in 16 bits.
    mask_digits = re.sub(r"[^*]", "f" if base == "0x" else "1", digits).replace("*", "0")
    value = parse_number(text.replace("*", "0"))
    return Ternary(value, parse_number(base + mask_digits) & all_ones)


def _prefix(text: str, width_bits: int) -> Lpm:
    written, slash, length = text.partition("/")
    wildcards = len(written) - len(written.rstrip("*"))
    if written.count("*") > wildcards or (wildcards and written[:2].lower() not in _BITS_PER_DIGIT):
        raise ValueError(f"{text} is not a prefix; write it as 0x0a01**** or 0x0a010000/16")
    free_bits = wildcards * _BITS_PER_DIGIT.get(written[:2].lower(), 0)
    prefix_len = parse_number(length) if slash else max(0, width_bits - free_bits)
    if prefix_len > width_bits:
        raise ValueError(f"{text} has a prefix longer than the field's {width_bits} bits")
    value, free_bits = parse_number(written.replace("*", "0")), width_bits - prefix_len
    return Lpm(value >> free_bits << free_bits, prefix_len)
