"""Table keys, between P4Runtime's field matches and the switch's own form."""

from collections.abc import Sequence

from finsy.proto import p4i, p4r

from olaf_switch.control.matches import Key
from olaf_switch.entries import Entry, Exact, Lpm, Match, Range, Ternary
from olaf_switch.errors import InvalidArgumentError
from olaf_switch.p4runtime import bytestrings

_Kind = p4i.MatchField


def identify(table: p4i.Table, entry: p4r.TableEntry) -> tuple[Key, int]:
    """The key and priority, which together name an entry other than the default one."""
    name = table.preamble.name
    if not table.match_fields:
        raise InvalidArgumentError(f"{name} has no key, so it has only a default entry")
    if _needs_priority(table.match_fields):
        if entry.priority <= 0:
            raise InvalidArgumentError(f"an entry of {name} needs a priority above 0")
    elif entry.priority:
        raise InvalidArgumentError(f"an entry of {name} takes no priority")
    return decode_key(table.match_fields, entry.match), entry.priority


def name_entry(table: p4i.Table, entry: Entry) -> p4r.TableEntry:
    """The reverse of `identify`."""
    match = encode_key(table.match_fields, entry.key)
    return p4r.TableEntry(table_id=table.preamble.id, match=match, priority=entry.priority)


def decode_key(fields: Sequence[p4i.MatchField], matches: Sequence[p4r.FieldMatch]) -> Key:
    """One match for each field, in order, with None for those left out."""
    by_id = {match.field_id: match for match in matches}
    if len(by_id) < len(matches):
        raise InvalidArgumentError("a match field is given twice")
    if unknown := by_id.keys() - {field.id for field in fields}:
        raise InvalidArgumentError(f"the key has no field with id {min(unknown)}")
    return tuple(_decode_match(field, by_id.get(field.id)) for field in fields)


def encode_key(fields: Sequence[p4i.MatchField], key: Key) -> list[p4r.FieldMatch]:
    """The canonical form, which leaves out the fields that match anything."""
    return [
        _encode_match(field, match)
        for field, match in zip(fields, key, strict=True)
        if match is not None
    ]


def _decode_match(field: p4i.MatchField, given: p4r.FieldMatch | None) -> Match | None:
    kind = _Kind.MatchType.Name(field.match_type).lower()
    if given is None:
        if kind == "exact":
            raise InvalidArgumentError(f"exact field {field.name} is missing")
        return None
    if given.WhichOneof("field_match_type") != kind:
        raise InvalidArgumentError(f"{field.name} takes a match of kind {kind}")
    match = _decode_values(field, given)
    if fault := _fault(match, field.bitwidth):
        raise InvalidArgumentError(f"{field.name} {fault}")
    return match


def _decode_values(field: p4i.MatchField, given: p4r.FieldMatch) -> Match:
    def number(data: bytes) -> int:
        return bytestrings.decode(data, field.bitwidth, field.name)

    match field.match_type:
        case _Kind.EXACT:
            return Exact(number(given.exact.value))
        case _Kind.LPM:
            return Lpm(number(given.lpm.value), given.lpm.prefix_len)
        case _Kind.TERNARY:
            return Ternary(number(given.ternary.value), number(given.ternary.mask))
        case _Kind.OPTIONAL:
            return Ternary(number(given.optional.value), (1 << field.bitwidth) - 1)
        case _:
            return Range(number(given.range.low), number(given.range.high))


def _fault(match: Match, width_bits: int) -> str | None:
    match match:
        case _ if _matches_anything(match, width_bits):
            return "matches anything; leave the field out instead"
        case Lpm(_, prefix_len) if not 0 < prefix_len <= width_bits:
            return f"has {width_bits} bits, so it has no prefix of {prefix_len}"
        case Lpm(value, prefix_len) if value % (1 << width_bits - prefix_len):
            return f"has bits set past its prefix of {prefix_len}"
        case Ternary(value, mask) if value & ~mask:
            return "has bits set outside its mask"
        case Range(low, high) if low > high:
            return f"runs backward, from {low} to {high}"
    return None


def _matches_anything(match: Match, width_bits: int) -> bool:
    match match:
        case Lpm(prefix_len=0) | Ternary(mask=0):
            return True
    return match == Range(0, (1 << width_bits) - 1)


def _encode_match(field: p4i.MatchField, match: Match) -> p4r.FieldMatch:
    encode, result = bytestrings.encode, p4r.FieldMatch(field_id=field.id)
    match match:
        case Exact(value):
            result.exact.value = encode(value)
        case Lpm(value, prefix_len):
            result.lpm.value, result.lpm.prefix_len = encode(value), prefix_len
        case Ternary(value, _) if field.match_type == _Kind.OPTIONAL:
            result.optional.value = encode(value)
        case Ternary(value, mask):
            result.ternary.value, result.ternary.mask = encode(value), encode(mask)
        case Range(low, high):
            result.range.low, result.range.high = encode(low), encode(high)
    return result


def _needs_priority(fields: Sequence[p4i.MatchField]) -> bool:
    return any(field.match_type in (_Kind.TERNARY, _Kind.OPTIONAL, _Kind.RANGE) for field in fields)
