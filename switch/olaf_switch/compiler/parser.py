"""Compiles the parser: a block for each state."""

from olaf_switch.compiler import numbers, wire
from olaf_switch.compiler.expressions import Expressions, unwrap
from olaf_switch.compiler.headers import Header, Stack, header_named
from olaf_switch.compiler.numbers import Number
from olaf_switch.compiler.primitives import run_primitives
from olaf_switch.compiler.scope import Scope
from olaf_switch.compiler.state import word_count
from olaf_switch.errors import UnsupportedError
from olaf_switch.native.builder import WORD, Block, Value, constant
from olaf_switch.native.memory import round_up
from olaf_switch.program import Json, reading
from olaf_switch.runtime.events import EventKind
from olaf_switch.runtime.lookup import contains
from olaf_switch.runtime.packet import BUFFER_BYTES, Packet, StandardMetadata


class Parser:
    """Leaves the payload and parser_error in the packet. A rejected packet goes on too."""

    def __init__(self, scope: Scope, raw: Json) -> None:
        self.scope, self.raw = scope, raw
        builder = self.builder = scope.builder
        self.values = Expressions(scope, look_ahead=self._look_ahead)
        self.errors = {name: int(code) for name, code in scope.program.section("errors")}
        self.frame = builder.get(scope.packet, Packet.frame)
        self.length = builder.get(scope.packet, Packet.frame_length)
        self.consumed = builder.local(WORD, constant(0))
        self.error = builder.local(WORD, constant(self.errors.get("NoError", 0)))
        self.rejected, self.done = builder.append_basic_block(), builder.append_basic_block()
        self.blocks = {state["name"]: builder.append_basic_block() for state in raw["parse_states"]}

    def compile(self) -> None:
        builder, packet = self.builder, self.scope.packet
        if len(self.blocks) < len(self.raw["parse_states"]):
            raise ValueError("two states have one name")
        builder.set(packet, Packet.payload_length, 0)  # For a hash within the parser.
        builder.branch(self._block(self.raw["init_state"]))
        for index, state in enumerate(self.raw["parse_states"]):
            with reading(f"parser state {state['name']}"):
                builder.position_at_end(self.blocks[state["name"]])
                self.scope.take_step()
                self.scope.trace(EventKind.STATE, index)
                for operation in state["parser_ops"]:
                    self._run(operation["op"], operation["parameters"])
                self._select(state["transition_key"], state["transitions"])
        builder.position_at_end(self.rejected)
        self.scope.trace(EventKind.PARSER_ERROR, builder.read(self.error))
        builder.branch(self.done)
        builder.position_at_end(self.done)
        builder.set(packet, Packet.payload, self._cursor())
        builder.set(packet, Packet.payload_length, self._remaining())
        standard = builder.get(packet, Packet.standard)
        builder.set(standard, StandardMetadata.parser_error, builder.read(self.error))

    def _block(self, name: str | None) -> Block:
        return self.done if name is None else self.blocks[name]

    def _cursor(self) -> Value:
        return self.builder.at(self.frame, self.builder.read(self.consumed))

    def _remaining(self) -> Value:
        return self.builder.sub(self.length, self.builder.read(self.consumed))

    def _consume(self, size: Value) -> None:
        self.builder.write(self.consumed, self.builder.add(self.builder.read(self.consumed), size))

    def _verify(self, condition: Value, error: str | Number) -> None:
        builder = self.builder
        with builder.if_then(builder.not_(condition), likely=False):
            builder.write(
                self.error, self.errors[error] if isinstance(error, str) else error.bits(64)
            )
            builder.branch(self.rejected)

    def _need(self, size: Value) -> None:
        self._verify(self.builder.icmp_unsigned("<=", size, self._remaining()), "PacketTooShort")

    def _look_ahead(self, offset_bits: int, width: int) -> Number:
        if offset_bits < 0 or not 0 < width <= 8 * BUFFER_BYTES:
            raise ValueError(f"cannot look ahead by {offset_bits} bits for {width} bits")
        self._need(constant(round_up(offset_bits + width, 8) // 8))
        return wire.read_bits(self.builder, self._cursor(), offset_bits, width)

    def _whole_bytes(self, bits: Number) -> Value:
        builder = self.builder
        self._verify(builder.not_(builder.is_set(bits.bits(3))), "ParserInvalidArgument")
        self._verify(numbers.is_within(bits, 0, 8 * BUFFER_BYTES), "PacketTooShort")
        return builder.lshr(bits.bits(64), constant(3))

    def _run(self, operation: str, parameters: list[Json]) -> None:
        match operation, parameters:
            case "extract" | "extract_VL", [target, *varbit_bits]:
                self._extract_to(target, varbit_bits)
            case "set", [target, source]:
                self._set(target, source)
            case "verify", [condition, error]:
                self._verify(self.values.condition(condition), self.values.number(error))
            case "advance", [bits]:
                size = self._whole_bytes(self.values.number(bits))
                self._need(size)
                self._consume(size)
            case "primitive", primitives:
                run_primitives(self.values, primitives)
            case _:
                raise UnsupportedError(f"the parser operation {operation}")

    def _set(self, target: Json, source: Json) -> None:
        cell = self.values.cell(target)
        if cell.spec.is_varbit:
            cell.copy_from(self.values.cell(source))
            return
        value = self.values.number(source)
        if cell.spec.signed and unwrap(source)[0] == "lookahead" and value.width == cell.spec.width:
            value = numbers.wrap_signed(value, value.width)
        cell.assign(value)

    def _extract_to(self, target: Json, varbit_bits: list[Json]) -> None:
        if target["type"] == "regular":
            self._extract(header_named(self.scope, target["value"]), varbit_bits)
            return
        name, *member = [target["value"]] if target["type"] == "stack" else target["value"]
        stack = Stack(self.scope, self.scope.unit.packet.stacks[name])
        self._verify(numbers.is_within(stack.next_index(), 0, stack.depth - 1), "StackOutOfBounds")
        index = stack.place.member_names.index(*member) if member else 0
        self._extract(stack.element(stack.next_index())[index], varbit_bits)
        stack.move_next(1)

    def _extract(self, header: Header, varbit_bits: list[Json]) -> None:
        builder, cells = self.builder, header.cells()
        varbits = [cell for cell in cells if cell.spec.is_varbit]
        if len(varbits) != len(varbit_bits):
            raise UnsupportedError("extracting a varbit without giving its length")
        size = constant(header.fixed_bytes)
        if varbits:
            length = self._whole_bytes(self.values.number(varbit_bits[0]))
            size = builder.add(size, length)
        self._need(size)
        if varbits:
            fits = builder.icmp_unsigned("<=", length, constant(varbits[0].spec.width // 8))
            self._verify(fits, "HeaderTooShort")
            builder.write(varbits[0].varbit_length, length)
        wire.decode(builder, self._cursor(), cells)
        header.mark_valid()
        self._consume(size)

    def _select(self, key: list[Json], transitions: list[Json]) -> None:
        parts = [self._key_part(item) for item in key]
        default = None
        for transition in transitions:
            if "default" in (transition.get("type"), transition.get("value")):
                default = transition["next_state"]
            elif parts:
                self.builder.leave_if(
                    self._matches(parts, transition), self._block(transition["next_state"])
                )
        self.builder.branch(self._block(default))

    def _key_part(self, item: Json) -> wire.Part:
        if item["type"] == "lookahead":
            return self.values.number(item), item["value"][1]
        cell = self.values.cell(item)
        return cell.number(), cell.spec.width

    def _matches(self, parts: list[wire.Part], transition: Json) -> Value:
        """The JSON's values and masks have each field padded to whole bytes."""
        builder, zero = self.builder, numbers.literal(self.builder, 0)
        mask = int(transition["mask"], 16) if transition.get("mask") else -1
        if transition.get("type") == "parse_vset":
            return self._is_in_set(parts, transition["value"], mask)
        padded = [piece for part in parts for piece in ((zero, -part[1] % 8), part)]
        width = max(1, sum(part_width for _, part_width in padded))
        key = builder.and_(wire.concatenate(builder, padded, width), constant(mask, width))
        wanted = int(transition["value"], 16) & mask
        return builder.icmp_unsigned("==", key, constant(wanted, width))

    def _is_in_set(self, parts: list[wire.Part], name: str, padded_mask: int) -> Value:
        builder, mask, width = self.builder, 0, 0
        for _, part_width in reversed(parts):
            mask |= padded_mask % (1 << part_width) << width
            padded_mask >>= round_up(part_width, 8)
            width += part_width
        if width != self.scope.program.value_sets[name].width:
            raise ValueError(f"value set {name} is not as wide as the key")
        count = word_count(width)
        key_words, mask_words = builder.scratch(8 * count), builder.scratch(8 * count)
        builder.write(key_words, wire.concatenate(builder, parts, 64 * count))
        builder.write(mask_words, constant(mask, 64 * count))
        values = builder.at(self.scope.state, self.scope.unit.state.value_sets[name])
        return builder.is_set(self.scope.call(contains, values, key_words, mask_words, count))
