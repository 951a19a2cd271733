"""Compiles ingress or egress: a block for each table and each conditional."""

from graphlib import CycleError, TopologicalSorter

from olaf_switch.compiler import numbers, wire
from olaf_switch.compiler.calculations import calculate
from olaf_switch.compiler.cells import Cell
from olaf_switch.compiler.expressions import Expressions
from olaf_switch.compiler.headers import field_named
from olaf_switch.compiler.numbers import Number
from olaf_switch.compiler.primitives import count_packet, meter_packet, run_primitives
from olaf_switch.compiler.scope import Scope
from olaf_switch.compiler.state import KeyLayout, argument_offsets
from olaf_switch.errors import UnsupportedError
from olaf_switch.native.builder import BOOL, POINTER, Block, Value, constant
from olaf_switch.program import ActionSpec, FieldSpec, Json, TableSpec, reading
from olaf_switch.runtime.events import EventKind
from olaf_switch.runtime.lookup import Call, Row, TableHead, find_exact_row, find_row, pick_member


class Control:
    def __init__(self, scope: Scope, raw: Json) -> None:
        if raw.get("action_calls"):
            raise UnsupportedError("action_calls")
        self.scope, self.raw, self.builder = scope, raw, scope.builder
        self.actions = {action["id"]: action for action in scope.program.section("actions")}
        nodes = raw["tables"] + raw["conditionals"]
        self.blocks = {node["name"]: self.builder.append_basic_block() for node in nodes}
        if len(self.blocks) < len(nodes):
            raise ValueError("two tables or conditionals have one name")
        self.done = self.builder.append_basic_block()
        self.may_loop = _has_cycle(raw)

    def compile(self) -> None:
        program = self.scope.program
        self.builder.branch(self._block(self.raw["init_table"]))
        conditionals = [raw["name"] for raw in program.in_pipelines("conditionals")]
        for raw in self.raw["conditionals"]:
            with reading(f"conditional {raw['name']}"):
                self._enter(raw["name"])
                holds = Expressions(self.scope).condition(raw["expression"])
                self.scope.trace(EventKind.CONDITION, conditionals.index(raw["name"]), holds)
                targets = self._block(raw["true_next"]), self._block(raw["false_next"])
                self.builder.cbranch(holds, *targets)
        for raw in self.raw["tables"]:
            with reading(f"table {raw['name']}"):
                self._enter(raw["name"])
                self._apply(program.tables[raw["name"]], raw)
        self.builder.position_at_end(self.done)

    def _block(self, name: str | None) -> Block:
        return self.done if name is None else self.blocks[name]

    def _enter(self, name: str) -> None:
        self.builder.position_at_end(self.blocks[name])
        if self.may_loop:
            self.scope.take_step()

    def _apply(self, table: TableSpec, raw: Json) -> None:
        builder, codes = self.builder, self.scope.unit.state.action_codes
        if table.is_action_call and table.default:
            hit = constant(0, 1)
            self._trace(table, hit, codes[table.default.name])
            arguments = [numbers.literal(builder, arg) for arg in table.default.args]
            self._run(table.actions[table.default.name], arguments)
            self._go_on(raw, table.default.name, hit)
            return
        hit, call = self._look_up(table, raw)
        code = builder.get(call, Call.action)
        self._trace(table, hit, code)
        dispatch = builder.switch(code, no_action := builder.append_basic_block())
        for action in table.actions.values():
            dispatch.add_case(constant(codes[action.name]), block := builder.append_basic_block())
            builder.position_at_end(block)
            self._run(action, self._arguments(table, action, call))
            self._go_on(raw, action.name, hit)
        builder.position_at_end(no_action)
        self._go_on(raw, None, hit)

    def _trace(self, table: TableSpec, hit: Value, code: Value | int) -> None:
        if self.scope.unit.traced:
            index = list(self.scope.program.tables).index(table.name)
            self.scope.trace(EventKind.TABLE, index, hit, code)

    def _look_up(self, table: TableSpec, raw: Json) -> tuple[Value, Value]:
        """Whether it hit, and the `Call` to make."""
        scope, builder = self.scope, self.builder
        head = builder.at(scope.state, scope.unit.state.tables[table.name])
        call, hit = builder.local(POINTER), constant(0, 1)
        builder.write(call, builder.get(head, TableHead.default))
        if table.keys:
            layout = KeyLayout(table.keys)
            key = self._key(table, raw, layout)
            if all(spec.kind == "exact" for spec in table.keys):
                row = scope.call(find_exact_row, head, key, layout.word_count)
            else:
                row = scope.call(find_row, head, key, layout.word_count, layout.range_count)
            hit = builder.is_set(row)
            with builder.if_then(hit):
                builder.write(call, builder.get(row, Row.call))
                self._use_direct_resources(table, row)
        if table.profile and scope.program.profiles[table.profile].has_selector:
            self._select_member(table.profile, call)
        return hit, builder.read(call, POINTER)

    def _key(self, table: TableSpec, raw: Json, layout: KeyLayout) -> Value:
        builder = self.builder
        packed: list[wire.Part] = []
        ranges: list[Number] = []
        for spec, item in zip(table.keys, raw["key"], strict=True):
            mask = int(item["mask"], 16) if item.get("mask") else -1
            value = field_named(self.scope, *item["target"]).number()
            value = numbers.bit_and(value, numbers.literal(builder, mask % (1 << spec.width)))
            if spec.kind == "range":
                ranges.append(value)
            else:
                packed.insert(0, (value, spec.width))
        words = builder.scratch(8 * (layout.word_count + layout.range_count))
        if layout.word_count:
            builder.write(words, wire.concatenate(builder, packed, 64 * layout.word_count))
        for index, value in enumerate(ranges, layout.word_count):
            builder.write(builder.at(words, 8 * index), value.bits(64))
        return words

    def _use_direct_resources(self, table: TableSpec, row: Value) -> None:
        scope = self.scope
        if table.has_counters:
            count_packet(scope, self.builder.get(row, Row.counter))
        if table.meter:
            target = scope.program.named("meter_arrays", table.meter)["result_target"]
            meter = self.builder.get(row, Row.meter)
            meter_packet(scope, table.meter, meter, field_named(scope, *target))

    def _select_member(self, profile: str, call: Value) -> None:
        builder = self.builder
        profiles = {raw["name"]: raw for raw in self.scope.program.in_pipelines("action_profiles")}
        group = builder.read(call, POINTER)
        with builder.if_then(builder.is_set(builder.get(group, Call.member_count))):
            hashed = calculate(self.scope, profiles[profile]["selector"])
            builder.write(call, self.scope.call(pick_member, group, hashed))

    def _arguments(self, table: TableSpec, action: ActionSpec, call: Value) -> list[Number]:
        builder, offsets = self.builder, argument_offsets(action)
        own_calls = [table.default, *(entry.action for entry in table.entries)]
        signed = any(arg < 0 for own in own_calls for arg in getattr(own, "args", ()))
        return [
            Cell(
                builder,
                builder.at(call, start),
                FieldSpec(param.name, param.width, signed),
                end - start,
            ).number()
            for param, start, end in zip(action.params, offsets, offsets[1:], strict=False)
        ]

    def _run(self, action: ActionSpec, arguments: list[Number]) -> None:
        primitives = self.actions[action.id]["primitives"]
        with reading(f"action {action.name}"):
            run_primitives(Expressions(self.scope, arguments), primitives)
        if any(primitive["op"] == "exit" for primitive in primitives):
            self.builder.leave_if(self.builder.read(self.scope.has_exited, BOOL), self.done)

    def _go_on(self, raw: Json, action: str | None, hit: Value) -> None:
        following, otherwise = raw["next_tables"], raw.get("base_default_next")
        if "__HIT__" in following or "__MISS__" in following:
            names = (following.get(outcome, otherwise) for outcome in ("__HIT__", "__MISS__"))
            self.builder.cbranch(hit, *map(self._block, names))
        else:
            self.builder.branch(self._block(following.get(action, otherwise)))


def _has_cycle(pipeline: Json) -> bool:
    graph = {raw["name"]: [raw["true_next"], raw["false_next"]] for raw in pipeline["conditionals"]}
    for raw in pipeline["tables"]:
        graph[raw["name"]] = [*raw["next_tables"].values(), raw.get("base_default_next")]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False
