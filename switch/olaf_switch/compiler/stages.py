"""Builds a program's module: a function for each of `runtime.engine.Stages`."""

from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import ir

from olaf_switch.compiler import numbers, wire
from olaf_switch.compiler.calculations import calculate
from olaf_switch.compiler.control import Control
from olaf_switch.compiler.expressions import Expressions
from olaf_switch.compiler.headers import field_named, header_named
from olaf_switch.compiler.layout import PacketLayout
from olaf_switch.compiler.parser import Parser
from olaf_switch.compiler.primitives import run_primitives
from olaf_switch.compiler.scope import Scope, Unit
from olaf_switch.compiler.state import StateLayout
from olaf_switch.errors import UnsupportedError
from olaf_switch.native.builder import POINTER, WORD, Value, constant
from olaf_switch.native.libc import memcpy, memset
from olaf_switch.program import Json, Program, reading
from olaf_switch.runtime.packet import Fault, Packet, StandardMetadata

_REQUESTS_OFFSET = vars(Packet)["requests"].offset
_METADATA_OFFSET = vars(Packet)["standard"].offset


def build_module(program: Program, *, traced: bool) -> ir.Module:
    with reading("the program's headers"):
        unit = Unit(program, PacketLayout(program), StateLayout(program), traced, ir.Module())
    with reading("the parser"):
        _parse(unit)
    for name in ("ingress", "egress"):
        with reading(f"the {name} pipeline"):
            scope = Scope(unit, name)
            Control(scope, program.named("pipelines", name)).compile()
            scope.finish()
    with reading("the deparser"):
        _deparse(unit)
    with reading("a field list"):
        _preserve(unit)
    _clear(unit)
    _copy(unit)
    unit.function("packet_bytes").ret(constant(unit.packet.size))
    return unit.module


def _parse(unit: Unit) -> None:
    scope = Scope(unit, "parse")
    builder = scope.builder
    Parser(scope, unit.program.named("parsers", "parser")).compile()
    standard = builder.get(scope.packet, Packet.standard)
    builder.set(standard, StandardMetadata.checksum_error, 0)
    for checksum in _checksums(unit, "verify"):
        target = field_named(scope, *checksum["target"])
        is_present = header_named(scope, checksum["target"][0]).is_valid()
        with builder.if_then(is_present), _checksum(scope, checksum) as computed:
            differs = numbers.compare("!=", numbers.of_value(builder, computed), target.number())
            with builder.if_then(differs):
                builder.set(standard, StandardMetadata.checksum_error, 1)
    scope.finish()


def _deparse(unit: Unit) -> None:
    scope = Scope(unit, "deparse", POINTER)
    builder, raw = scope.builder, unit.program.named("deparsers", "deparser")
    for checksum in _checksums(unit, "update"):
        with _checksum(scope, checksum) as computed:
            field_named(scope, *checksum["target"]).assign(numbers.of_value(builder, computed))
    run_primitives(Expressions(scope), raw.get("primitives", []))
    headers = [header_named(scope, name) for name in raw["order"]]
    if any(header.place.valid is None for header in headers):
        raise ValueError("metadata cannot be emitted")
    length = payload_length = builder.get(scope.packet, Packet.payload_length)
    for header in headers:
        size = builder.select(header.is_valid(), header.wire_bytes(), constant(0))
        length = builder.add(length, size)
    limit = builder.get(scope.packet, Packet.length_limit)
    scope.require(builder.icmp_unsigned("<=", length, limit), Fault.OUTGROWN)
    cursor = builder.local(POINTER, scope.more[0])
    for header in headers:
        with builder.if_then(header.is_valid()):
            target = builder.read(cursor, POINTER)
            wire.encode(builder, target, header.cells())
            builder.write(cursor, builder.at(target, header.wire_bytes()))
    payload = builder.get(scope.packet, Packet.payload)
    builder.call_c(memcpy, builder.read(cursor, POINTER), payload, payload_length)
    builder.set(scope.packet, Packet.frame_length, length)
    scope.finish()


def _checksums(unit: Unit, purpose: str) -> list[Json]:
    checksums = unit.program.section("checksums")
    for checksum in checksums:
        if checksum["type"] != "generic":
            raise UnsupportedError(f"the checksum type {checksum['type']}")
    return [checksum for checksum in checksums if checksum.get(purpose, True)]


@contextmanager
def _checksum(scope: Scope, checksum: Json) -> Iterator[Value]:
    """The body runs if the checksum's condition holds, and is given its value."""
    condition = checksum.get("if_cond") or {"type": "bool", "value": True}
    with scope.builder.if_then(Expressions(scope).condition(condition)):
        yield calculate(scope, scope.program.named("calculations", checksum["calculation"]))


def _clear(unit: Unit) -> None:
    builder = unit.function("clear", POINTER)
    start = builder.at(builder.function.args[0], _REQUESTS_OFFSET)
    builder.call_c(memset, start, 0, unit.packet.cleared_end - _REQUESTS_OFFSET)
    builder.ret(constant(0))


def _copy(unit: Unit) -> None:
    builder = unit.function("copy", POINTER, POINTER)
    target, source = (builder.at(packet, _METADATA_OFFSET) for packet in builder.function.args)
    builder.call_c(memcpy, target, source, unit.packet.size - _METADATA_OFFSET)
    builder.ret(constant(0))


def _preserve(unit: Unit) -> None:
    builder = unit.function("preserve", POINTER, POINTER, WORD)
    target, source, list_id = builder.function.args
    metadata_bytes = unit.packet.metadata_end - _METADATA_OFFSET
    builder.call_c(memset, builder.at(target, _METADATA_OFFSET), 0, metadata_bytes)
    for raw in unit.program.section("field_lists"):
        with builder.if_then(builder.icmp_unsigned("==", list_id, constant(raw["id"]))):
            for header, name in (e["value"] for e in raw["elements"] if e["type"] == "field"):
                place = unit.packet.headers[header].fields[name]
                ends = builder.at(target, place.offset), builder.at(source, place.offset)
                builder.call_c(memcpy, *ends, place.size)
    builder.ret(constant(0))
