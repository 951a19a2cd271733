"""Where each header and field lies within a packet."""

from dataclasses import dataclass, field

from olaf_switch.compiler.lifetimes import Lifetimes
from olaf_switch.compiler.state import storage_bytes
from olaf_switch.errors import UnsupportedError
from olaf_switch.native.memory import WORD_BYTES, round_up
from olaf_switch.program import VALID_FIELD, FieldSpec, Program
from olaf_switch.runtime.packet import Packet, StandardMetadata

_BULKY_BITS = 1024
_VECTOR_BYTES = 32
_VALID = FieldSpec(VALID_FIELD, 1)


def stored_width(spec: FieldSpec) -> int:
    """On BMv2 a signed field also holds its unsigned range, which takes one more bit."""
    return max(1, spec.width + spec.signed)


@dataclass(frozen=True)
class FieldPlace:
    spec: FieldSpec
    offset: int | None
    """None if only one stage uses it: it is a local variable there."""
    size: int


@dataclass(frozen=True)
class HeaderPlace:
    name: str
    fields: dict[str, FieldPlace]
    valid: FieldPlace | None
    """None for metadata, which is always valid."""
    varbit_length_offset: int | None
    rivals: list["HeaderPlace"] = field(default_factory=list, repr=False, compare=False)
    """The other members of its union."""


@dataclass(frozen=True)
class StackPlace:
    """Elements lie `stride` bytes apart. Each is one header, or the members of one union."""

    elements: list[list[HeaderPlace]]
    member_names: list[str]
    offset: int
    stride: int
    next_offset: int


class PacketLayout:
    """Metadata, then headers, then the fields of bulky headers, which are never cleared."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._names = {raw["id"]: raw["name"] for raw in program.section("headers")}
        self._is_metadata = {raw["name"]: raw["metadata"] for raw in program.section("headers")}
        self._lifetimes = Lifetimes(program)
        self.size = Packet.SIZE
        self.headers: dict[str, HeaderPlace] = {}
        self.unions: dict[str, list[HeaderPlace]] = {}
        self.stacks: dict[str, StackPlace] = {}
        for name in filter(self._is_metadata.get, program.headers):
            self._place_header(name)
        self.metadata_end = self._take(0)
        self._place_stacks_and_unions()
        for name in program.headers:
            if name not in self.headers and self._is_local(name):
                self._place_local_header(name)
        rest = [name for name in program.headers if name not in self.headers]
        flags = {name: self._take(1) for name in rest}
        for name in rest:
            if not self._is_bulky(name):
                self._place_header(name, flags[name])
        self.cleared_end = self._take(0)
        for name in filter(self._is_bulky, rest):
            self._place_header(name, flags[name])
        self.size = round_up(self.size, _VECTOR_BYTES)

    def _take(self, size: int) -> int:
        alignment = (
            _VECTOR_BYTES if size * 8 >= _BULKY_BITS else min(size or WORD_BYTES, WORD_BYTES)
        )
        offset = round_up(self.size, alignment)
        self.size = offset + size
        return offset

    def _is_bulky(self, name: str) -> bool:
        specs = self._program.headers[name].values()
        return bool(specs) and all(s.width >= _BULKY_BITS and not s.is_varbit for s in specs)

    def _is_local(self, name: str) -> bool:
        has_varbit = any(spec.is_varbit for spec in self._program.headers[name].values())
        return not has_varbit and self._lifetimes.is_local_header(name)

    def _place_local_header(self, name: str) -> None:
        specs = self._program.headers[name].values()
        _check_wire_format(name, list(specs))
        fields = {s.name: FieldPlace(s, None, storage_bytes(stored_width(s))) for s in specs}
        self.headers[name] = HeaderPlace(name, fields, FieldPlace(_VALID, None, 1), None)

    def _place_header(self, name: str, valid_offset: int | None = None) -> HeaderPlace:
        specs, valid = self._program.headers[name].values(), None
        if not self._is_metadata[name]:
            _check_wire_format(name, list(specs))
            valid = FieldPlace(_VALID, valid_offset or self._take(1), 1)
        length_offset = self._take(WORD_BYTES) if any(s.is_varbit for s in specs) else None
        fields = {spec.name: self._place_field(name, spec) for spec in specs}
        self.headers[name] = HeaderPlace(name, fields, valid, length_offset)
        return self.headers[name]

    def _place_field(self, header: str, spec: FieldSpec) -> FieldPlace:
        if header == "standard_metadata" and spec.name in StandardMetadata.__annotations__:
            if stored_width(spec) > 64:
                raise ValueError(f"standard_metadata.{spec.name} is too wide")
            offset = vars(Packet)["standard"].offset + vars(StandardMetadata)[spec.name].offset
            return FieldPlace(spec, offset, WORD_BYTES)
        size = storage_bytes(stored_width(spec))
        is_local = self._is_metadata[header] and self._lifetimes.is_local_metadata(
            header, spec.name
        )
        return FieldPlace(spec, None if is_local else self._take(size), size)

    def _place_stacks_and_unions(self) -> None:
        program = self._program
        unions = {raw["id"]: raw for raw in program.section("header_unions")}
        for raw in program.section("header_union_stacks"):
            members = program.named("header_union_types", raw["union_type"])["headers"]
            elements = [unions[union_id]["header_ids"] for union_id in raw["header_union_ids"]]
            self._place_stack(raw["name"], elements, [name for name, _ in members])
        for raw in program.section("header_stacks"):
            self._place_stack(raw["name"], [[header_id] for header_id in raw["header_ids"]], [])
        for raw in unions.values():
            names = [self._names[header_id] for header_id in raw["header_ids"]]
            places = [self.headers.get(name) or self._place_header(name) for name in names]
            self.unions[raw["name"]] = places
            for place in places:
                place.rivals.extend(rival for rival in places if rival is not place)

    def _place_stack(self, name: str, elements: list[list[int]], member_names: list[str]) -> None:
        shapes = [[self._program.headers[self._names[i]] for i in ids] for ids in elements]
        if any(shape != shapes[0] for shape in shapes):
            raise ValueError(f"the elements of stack {name} differ in type")
        next_offset = self._take(WORD_BYTES)
        start = self.size = round_up(self.size, _VECTOR_BYTES)
        places = []
        for header_ids in elements:
            places.append([self._place_header(self._names[i]) for i in header_ids])
            self.size = round_up(self.size, _VECTOR_BYTES)
        stride = (self.size - start) // max(1, len(places))
        self.stacks[name] = StackPlace(places, member_names, start, stride, next_offset)


def _check_wire_format(header: str, specs: list[FieldSpec]) -> None:
    if sum(spec.is_varbit for spec in specs) > 1:
        raise ValueError(f"header {header} has two varbits")
    position = 0
    for spec in specs:
        if spec.is_varbit and (position % 8 or spec.width % 8):
            raise UnsupportedError(f"a varbit that is not byte-aligned ({header}.{spec.name})")
        position += spec.width
    if position % 8:
        raise ValueError(f"header {header} is not a whole number of bytes")
