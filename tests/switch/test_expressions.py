"""Random expressions, compiled, against Python's own unbounded integers."""

import json
import operator
import random

import pytest

from olaf_switch import PacketError, Switch
from tests.switch.samples import document

INPUTS = {"a": (1, False), "b": (7, False), "c": (8, True), "d": (32, False), "e": (64, True)}
INPUTS |= {"f": (72, False), "g": (256, False), "h": (256, False)}
RESULT_WIDTHS = [8, 16, 64, 72, 256] * 6
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
ARITHMETIC |= {"&": operator.and_, "|": operator.or_, "^": operator.xor}
SHIFTS = {"<<": operator.lshift, ">>": operator.rshift}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}
CASTS = {
    "two_comp_mod": lambda x, w: (x + 2 ** (w - 1)) % 2**w - 2 ** (w - 1),
    "sat_cast": lambda x, w: max(-(2 ** (w - 1)), min(x, 2 ** (w - 1) - 1)),
    "usat_cast": lambda x, w: max(0, min(x, 2**w - 1)),
}


def node(op, left, right, **more):
    return {"type": "expression", "value": {"op": op, "left": left, "right": right, **more}}


def field(name):
    return {"type": "field", "value": ["numbers", name]}


def literal(value):
    return {"type": "hexstr", "value": hex(value)}


def random_expression(rng, depth):
    def operand():
        return random_expression(rng, depth - 1)

    if depth == 0 or rng.random() < 0.15:
        constant = rng.choice([0, 1, -1, 255, -128, 2**64 - 1, 2**256 - 1])
        return field(rng.choice(list(INPUTS))) if rng.random() < 0.75 else literal(constant)
    op = rng.choice([*ARITHMETIC, *SHIFTS, *CASTS, "+", "-", "~", "?"])
    if op in SHIFTS:
        return node(op, operand(), rng.choice([field("a"), field("b"), literal(rng.randrange(80))]))
    if op in CASTS:
        return node(op, operand(), literal(rng.choice([2, 8, 33, 64])))
    if op == "?":
        condition = node(rng.choice(list(COMPARISONS)), operand(), operand())
        return node(op, operand(), operand(), cond=condition)
    return node(op, None if op == "~" else operand(), operand())


def evaluate(expression, values):
    match expression:
        case {"type": "hexstr", "value": digits}:
            return int(digits, 16)
        case {"type": "field", "value": [_, name]}:
            return values[name]
        case {"value": {"op": "~", "right": right}}:
            return ~evaluate(right, values)
        case {"value": {"op": "?", "left": left, "right": right, "cond": condition}}:
            return evaluate(left if evaluate(condition, values) else right, values)
        case {"value": {"op": op, "left": left, "right": right}}:
            function = (ARITHMETIC | SHIFTS | COMPARISONS | CASTS)[op]
            return function(evaluate(left, values), evaluate(right, values))


def switch_that_computes(expressions, widths):
    """The router, with its parser and deparser replaced, so that a frame is inputs then results."""
    program = document("router")
    fields = [[name, *shape] for name, shape in INPUTS.items()]
    fields += [[f"r{index}", width, False] for index, width in enumerate(widths)]
    program["header_types"].append({"name": "numbers_h", "id": 99, "fields": fields})
    header = {"name": "numbers", "id": 99, "header_type": "numbers_h", "metadata": False}
    program["headers"].append(header)
    steps = [{"op": "extract", "parameters": [{"type": "regular", "value": "numbers"}]}]
    steps += [{"op": "set", "parameters": [field(f"r{i}"), e]} for i, e in enumerate(expressions)]
    start = {"name": "start", "parser_ops": steps, "transition_key": [], "transitions": []}
    program["parsers"][0]["parse_states"] = [start]
    program["deparsers"][0]["order"] = ["numbers"]
    program["pipelines"][0]["init_table"] = None
    switch = Switch()
    switch.load(json.dumps(program).encode())
    return switch


def pack(values, results, widths):
    pairs = [(values[name], width) for name, (width, _) in INPUTS.items()]
    bits = "".join(f"{v % 2**w:0{w}b}" for v, w in [*pairs, *zip(results, widths, strict=True)])
    return int(bits, 2).to_bytes(len(bits) // 8)


def random_input(rng, width, signed):
    value = rng.choice([0, 1, 2**width - 1, 2 ** (width - 1), *[rng.getrandbits(width)] * 3])
    return CASTS["two_comp_mod"](value, width) if signed else value


@pytest.mark.parametrize("seed", range(3))
def test_arithmetic_is_as_if_integers_had_no_bounds(seed):
    rng = random.Random(seed)
    expressions = [random_expression(rng, depth=3) for _ in RESULT_WIDTHS]
    switch = switch_that_computes(expressions, RESULT_WIDTHS)
    for _ in range(200):
        values = {name: random_input(rng, *shape) for name, shape in INPUTS.items()}
        results = [evaluate(expression, values) for expression in expressions]
        departures = switch.inject(0, pack(values, [0] * len(results), RESULT_WIDTHS))
        assert departures == [(0, pack(values, results, RESULT_WIDTHS))]


def test_division_by_zero_is_reported_only_if_it_is_reached():
    quotient = node("/", field("d"), field("b"))
    guarded = node("?", quotient, literal(9), cond=node("d2b", None, field("a")))
    switch, zeros = switch_that_computes([guarded], [8]), dict.fromkeys(INPUTS, 0)
    assert switch.inject(0, pack(zeros, [0], [8]))[0][1][-1] == 9
    assert switch.inject(0, pack(zeros | {"a": 1, "b": 7, "d": 100}, [0], [8]))[0][1][-1] == 14
    with pytest.raises(PacketError, match="division"):
        switch.inject(0, pack(zeros | {"a": 1}, [0], [8]))
