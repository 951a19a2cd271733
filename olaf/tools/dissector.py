"""Generates a Wireshark dissector: the Scapy layers' fields as data, and Lua to walk it."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from scapy import fields
from scapy.packet import Packet, Raw

from olaf_core.experiment.schema import MAX_JOBS
from olaf_core.wire import Kind, Olaf
from olaf_core.wire.codes import FORMAT
from olaf_core.wire.lanes import MAX_WORDS, WORD_BYTES
from olaf_core.wire.layers import LanesField
from olaf_core.wire.layouts import OLAF, Layout

_NOT_INTEGERS: dict[Any, str] = {
    fields.MACField: "ether",
    fields.IPField: "ipv4",
    fields.IEEEFloatField: "float",
    fields.IEEEDoubleField: "double",
}


def dissector_source() -> str:
    stacks = {kind: _stack(kind) for kind in Kind}
    layers = dict.fromkeys(layer for stack in stacks.values() for layer in stack)
    lines = [
        "-- OLAF for Wireshark. `olaf dissector` generated this from the Scapy layers.",
        "",
        f"local FORMAT, MAX_JOBS = {FORMAT}, {MAX_JOBS}",
        f"local MAX_WORDS, WORD_BYTES = {MAX_WORDS}, {WORD_BYTES}",
        "",
        "local layers = {}",
        *(line for layer in layers for line in _layer(layer)),
        "",
        "local kinds = {",
        *(_kind(kind, stack) for kind, stack in stacks.items()),
        "}",
        "",
    ]
    return "\n".join([*lines, (files("olaf.tools") / "dissector.lua").read_text(encoding="utf-8")])


def _stack(kind: Kind) -> list[type[Packet]]:
    """Asks Scapy, since a layer may choose the next in code."""
    message: Packet = Olaf(kind=kind)
    while (following := message.lastlayer().guess_payload_class(b"")) is not Raw:
        message.add_payload(following())
    return message.layers()


def _kind(kind: Kind, stack: list[type[Packet]]) -> str:
    # A PEEK's question has no body, and its answer's `words` are those of a waiting segment.
    least = OLAF.size if kind == Kind.PEEK else sum(Layout(layer.__name__).size for layer in stack)
    word_bytes = 0 if kind == Kind.PEEK else WORD_BYTES
    names = ", ".join(f"layers.{layer.__name__}" for layer in stack)
    sizes = f"least = {least}, word_bytes = {word_bytes}"
    return f'  [{kind.value}] = {{ name = "{kind.name}", {sizes}, {names} }},'


def _layer(layer: type[Packet]) -> Iterator[str]:
    for field in layer.fields_desc:
        if isinstance(field, fields.PacketListField):
            yield from _layer(_element_layer(field))
    yield f'layers.{layer.__name__} = {{ name = "{layer.__name__}",'
    for field in layer.fields_desc:
        yield f'  {{ name = "{field.name}", {_field(layer, field)} }},'
    yield "}"


def _element_layer(field: Any) -> type[Packet]:
    layer: type[Packet] = field.cls
    return layer


def _field(layer: type[Packet], field: Any) -> str:
    prefix = "olaf" if layer is Olaf else f"olaf.{layer.__name__.lower()}"
    label = f'"{prefix}.{field.name}", "{field.name}"'
    if isinstance(field, fields.PacketListField):
        return f"each = layers.{_element_layer(field).__name__}"
    if isinstance(field, LanesField):
        return f"repeats = true, {_fixed(label, fields.ShortField(field.name, 0))}"
    if isinstance(field, fields.FieldListField):
        return f"repeats = true, {_fixed(label, field.field)}"
    if isinstance(field, fields.StrLenField):
        (length,) = (f for f in layer.fields_desc if getattr(f, "length_of", None) == field.name)
        return f'size_in = "{length.name}", field = ProtoField.bytes({label})'
    if isinstance(field, fields.FlagsField):
        bits = (
            f'ProtoField.bool("{prefix}.{field.name}.{name}", "{name}", 8, nil, {1 << bit})'
            for bit, name in enumerate(field.names)
        )
        return (
            f"size = 1, field = ProtoField.uint8({label}, base.HEX), bits = {{ {', '.join(bits)} }}"
        )
    return _fixed(label, field)


def _fixed(label: str, field: Any) -> str:
    if lua_type := _NOT_INTEGERS.get(type(field)):
        return f"size = {field.sz}, field = ProtoField.{lua_type}({label})"
    lua_type = f"{'int' if field.fmt[-1].islower() else 'uint'}{8 * field.sz}"
    arguments = (
        "base.HEX" if isinstance(field, fields.XIntField | fields.XLongField) else "base.DEC"
    )
    if names := getattr(field, "i2s", None):
        arguments += f", {{ {', '.join(f'[{int(n)}] = {name!r}' for n, name in names.items())} }}"
    return f"size = {field.sz}, field = ProtoField.{lua_type}({label}, {arguments})"
