"""Compiles the statements that actions are made of."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from olaf_switch.compiler import numbers
from olaf_switch.compiler.calculations import calculate
from olaf_switch.compiler.cells import Cell
from olaf_switch.compiler.expressions import Expressions
from olaf_switch.compiler.headers import Header, header_named
from olaf_switch.compiler.prefetch import prefetch_indexed_by
from olaf_switch.compiler.scope import Scope
from olaf_switch.compiler.state import storage_bytes, word_count
from olaf_switch.errors import UnsupportedError
from olaf_switch.native.builder import Value, constant
from olaf_switch.program import ArraySpec, FieldSpec, Json
from olaf_switch.runtime.engine import Engine
from olaf_switch.runtime.events import EventKind, format_id
from olaf_switch.runtime.hashes import random_64_bits
from olaf_switch.runtime.lookup import CounterCell
from olaf_switch.runtime.meters import MeterCell, colour
from olaf_switch.runtime.packet import CLONE_SESSION_COUNT, DROP_PORT, Fault, Packet, Requests

_ALIASES = {
    "assign_VL": "assign_varbit",
    "assert": "assume",
    "clone_ingress_pkt_to_egress": "clone",
    "clone_egress_pkt_to_egress": "clone",
    "modify_field_rng_uniform": "random",
    "modify_field_with_hash_based_offset": "hash",
    "assign_union_stack": "assign_header_stack",
}


def run_primitives(expressions: Expressions, primitives: list[Json]) -> None:
    scope, builder = expressions.scope, expressions.scope.builder
    if not any(primitive["op"].startswith("_jump") for primitive in primitives):
        for primitive in primitives:
            _Primitives(expressions).run(primitive)
        return
    blocks = [builder.append_basic_block() for _ in range(len(primitives) + 1)]
    builder.branch(blocks[0])
    for index, primitive in enumerate(primitives):
        builder.position_at_end(blocks[index])
        if primitive["op"] in ("_jump", "_jump_if_zero"):
            *test, offset = primitive["parameters"]
            target = min(expressions.known(offset), len(primitives))
            if target <= index:
                scope.take_step()
            stays = expressions.condition(test[0]) if test else constant(0, 1)
            builder.leave_if(builder.not_(stays), blocks[target])
        else:
            _Primitives(expressions).run(primitive)
        builder.branch(blocks[index + 1])
    builder.position_at_end(blocks[-1])


def count_packet(scope: Scope, counter: Value) -> None:
    builder = scope.builder
    length = builder.get(scope.packet, Packet.frame_length)
    for slot, amount in ((CounterCell.packets, constant(1)), (CounterCell.bytes, length)):
        builder.set(counter, slot, builder.add(builder.get(counter, slot), amount))


def meter_packet(scope: Scope, name: str, meter: Value, result: Cell) -> None:
    builder = scope.builder
    counts_bytes = scope.program.named("meter_arrays", name)["type"] == "bytes"
    amount = builder.get(scope.packet, Packet.frame_length) if counts_bytes else 1
    painted = scope.call(colour, meter, amount, builder.get(scope.engine, Engine.now_us))
    result.assign(numbers.of_value(builder, builder.resize(painted, 2)))


class _Primitives:
    """A `do_` method for each primitive, whose parameters are the primitive's, as JSON."""

    def __init__(self, expressions: Expressions) -> None:
        self.values = expressions
        self.scope = expressions.scope
        self.builder = self.scope.builder

    def run(self, primitive: Json) -> None:
        name = primitive["op"]
        method = getattr(self, f"do_{_ALIASES.get(name, name)}", None)
        if method is None:
            raise UnsupportedError(
                "digest" if name == "generate_digest" else f"the primitive {name}"
            )
        method(*primitive["parameters"])

    def do_assign(self, target: Json, source: Json) -> None:
        self.values.cell(target).assign(self.values.number(source))

    def do_assign_varbit(self, target: Json, source: Json) -> None:
        self.values.cell(target).copy_from(self.values.cell(source))

    def do_assign_header(self, target: Json, source: Json) -> None:
        self.values.header(target).copy_from(self.values.header(source))

    def do_assign_union(self, target: Json, source: Json) -> None:
        for mine, theirs in zip(self.values.union(target), self.values.union(source), strict=True):
            mine.copy_from(theirs)

    def do_assign_header_stack(self, target: Json, source: Json) -> None:
        self.values.stack(target).copy_from(self.values.stack(source))

    def do_add_header(self, header: Json) -> None:
        self.values.header(header).add()

    def do_remove_header(self, header: Json) -> None:
        self.values.header(header).remove()

    def do_push(self, stack: Json, count: Json) -> None:
        self.values.stack(stack).push_front(self.values.known(count))

    def do_pop(self, stack: Json, count: Json) -> None:
        self.values.stack(stack).pop_front(self.values.known(count))

    def do_exit(self) -> None:
        self.builder.write(self.scope.has_exited, constant(1, 1))

    def do_assume(self, condition: Json) -> None:
        self.scope.require(self.values.condition(condition), Fault.ASSERTION)

    def do_log_msg(self, text: Json, arguments: Json = None) -> None:
        self.scope.trace(EventKind.MESSAGE, format_id(text["value"]))
        for argument in arguments["value"] if arguments else ():
            value = self.values.number(argument)
            count = word_count(value.width + 1)
            for index in range(count if self.scope.unit.traced else 0):
                part = numbers.shift_right(value, numbers.literal(self.builder, 64 * index))
                self.scope.trace(EventKind.ARGUMENT, part.bits(64), int(index + 1 < count))

    def do_drop(self) -> None:
        self._mark_to_drop(header_named(self.scope, "standard_metadata"))

    def do_mark_to_drop(self, metadata: Json) -> None:
        self._mark_to_drop(self.values.header(metadata))

    def _mark_to_drop(self, metadata: Header) -> None:
        metadata.cell("egress_spec").assign(numbers.literal(self.builder, DROP_PORT))
        metadata.cell("mcast_grp").assign(numbers.literal(self.builder, 0))

    def do_clone(self, session: Json, field_list: Json = None) -> None:
        number = self.builder.resize(self.values.number(session).bits(15), 64)
        self._request(
            Requests.clone_session, self.builder.or_(number, constant(CLONE_SESSION_COUNT))
        )
        self._request(Requests.clone_fields, self.values.known(field_list) if field_list else 0)

    def do_resubmit(self, field_list: Json) -> None:
        self._request(Requests.resubmit_fields, self.values.known(field_list))

    def do_recirculate(self, field_list: Json) -> None:
        self._request(Requests.recirculate_fields, self.values.known(field_list))

    def do_truncate(self, length: Json) -> None:
        builder = self.builder
        asked = builder.add(builder.resize(self.values.number(length).bits(32), 64), constant(1))
        earlier = builder.get(
            builder.get(self.scope.packet, Packet.requests), Requests.truncated_length
        )
        is_shorter = builder.and_(builder.is_set(earlier), builder.icmp_signed("<", earlier, asked))
        self._request(Requests.truncated_length, builder.select(is_shorter, earlier, asked))

    def _request(self, slot: Any, value: Value | int) -> None:
        self.builder.set(self.builder.get(self.scope.packet, Packet.requests), slot, value)

    def do_register_read(self, target: Json, register: Json, index: Json) -> None:
        with self._register(register["value"], index) as cell:
            self.values.cell(target).assign(cell.number())
            prefetch_indexed_by(self.scope, target, cell.number())

    def do_register_write(self, register: Json, index: Json, source: Json) -> None:
        with self._register(register["value"], index) as cell:
            cell.assign(self.values.number(source))

    def do_count(self, counter: Json, index: Json) -> None:
        name = counter["value"]
        spec, start = self.scope.program.counters[name], self.scope.unit.state.counters[name]
        with self._element(spec, start, CounterCell.SIZE, index) as cell:
            count_packet(self.scope, cell)

    def do_execute_meter(self, meter: Json, index: Json, result: Json) -> None:
        name = meter["value"]
        spec, start = self.scope.program.meters[name], self.scope.unit.state.meters[name]
        with self._element(spec, start, MeterCell.SIZE, index) as cell:
            meter_packet(self.scope, name, cell, self.values.cell(result))

    @contextmanager
    def _register(self, name: str, index: Json) -> Iterator[Cell]:
        spec, start = self.scope.program.registers[name], self.scope.unit.state.registers[name]
        size = storage_bytes(spec.width)
        with self._element(spec, start, size, index) as pointer:
            yield Cell(self.builder, pointer, FieldSpec(name, spec.width), size)

    @contextmanager
    def _element(self, array: ArraySpec, start: int, size: int, index: Json) -> Iterator[Value]:
        """As on BMv2, the statement does nothing if its index is out of range."""
        builder, position = self.builder, self.values.number(index)
        with builder.if_then(numbers.is_within(position, 0, array.size - 1), likely=True):
            offset = builder.mul(position.bits(64), constant(size))
            yield builder.at(builder.at(self.scope.state, start), offset)

    def do_hash(self, target: Json, base: Json, calculation: Json, size: Json) -> None:
        builder = self.builder
        hashed = calculate(
            self.scope, self.scope.program.named("calculations", calculation["value"])
        )
        limit = self.values.number(size).bits(64)
        offset = builder.urem(hashed, builder.select(builder.is_set(limit), limit, constant(1)))
        result = builder.add(self.values.number(base).bits(64), offset)
        self.values.cell(target).assign(numbers.of_value(builder, result))

    def do_random(self, target: Json, low: Json, high: Json) -> None:
        builder = self.builder
        least, most = (self.values.number(end).bits(64) for end in (low, high))
        with builder.if_then(builder.icmp_unsigned("<=", least, most)):
            state = builder.at(self.scope.engine, vars(Engine)["random_state"].offset)
            drawn = builder.resize(self.scope.call(random_64_bits, state), 128)
            span = builder.add(builder.resize(builder.sub(most, least), 128), constant(1, 128))
            offset = builder.resize(builder.lshr(builder.mul(drawn, span), constant(64, 128)), 64)
            self.values.cell(target).assign(numbers.of_value(builder, builder.add(least, offset)))
