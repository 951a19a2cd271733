import importlib
import sys
from math import ceil, floor, log2, sqrt

import numpy as np
import pytest

from olaf_core.native import Compiled, pointer_to
from olaf_switch.native.memory import Doubles, Singles, Struct


class Sums(Struct):
    count: int
    total: float


def mixture(values: Singles, results: Doubles, count: int, sums: Sums) -> int:
    for index in range(count):
        value = values[index]
        size = max(abs(value), 1)
        results[index] = sqrt(size) / 3 - min(-value, 0.5) * round(value) + 2.0 ** (index - 4)
        values[index] = index / 7
        sums.total += floor(log2(size)) + ceil(value)
        sums.count += value < -1 or value == 2.5
    return round(sums.total)


def outcome_of(call):
    values = np.append(np.linspace(-9, 9, 37), [1e-30, 1e9]).astype(np.float32)
    results, sums = np.zeros(len(values)), Sums.allocate()
    returned = call(pointer_to(Singles, values), pointer_to(Doubles, results), len(values), sums)
    return returned, values.tolist(), results.tolist(), sums.count, sums.total


def test_floats_mean_the_same_compiled_as_in_python():
    compiled = Compiled(mixture)
    native = outcome_of(lambda *args: compiled.call(*(getattr(a, "address", a) for a in args)))
    assert native == outcome_of(mixture)


def test_code_is_compiled_again_when_a_function_that_it_imports_changes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    caller = "from olaf_inner import inner\ndef outer() -> int:\n    return inner()\n"
    (tmp_path / "olaf_outer.py").write_text(caller)
    for number in (1, 22):
        (tmp_path / "olaf_inner.py").write_text(f"def inner() -> int:\n    return {number}\n")
        importlib.invalidate_caches()
        assert Compiled(importlib.import_module("olaf_outer").outer).call() == number
        del sys.modules["olaf_outer"], sys.modules["olaf_inner"]


def test_code_is_compiled_again_when_it_changes_in_a_module_of_any_name(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for number in (1, 22):
        (tmp_path / "elsewhere.py").write_text(f"def own() -> int:\n    return {number}\n")
        importlib.invalidate_caches()
        assert Compiled(importlib.import_module("elsewhere").own).call() == number
        del sys.modules["elsewhere"]


def test_an_array_of_another_width_is_refused():
    with pytest.raises(TypeError, match="Singles"):
        pointer_to(Singles, np.zeros(3))
