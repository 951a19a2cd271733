"""Where a program's lasting state lies. The compiler and the control plane both go by this."""

import mmap
from collections.abc import Sequence
from itertools import accumulate

from olaf_switch.native.memory import WORD_BYTES, round_up
from olaf_switch.program import ActionSpec, KeySpec, Program
from olaf_switch.runtime.lookup import NO_ACTION, Call, CounterCell, TableHead, ValueSetHead
from olaf_switch.runtime.meters import MeterCell

CACHE_LINE_BYTES = 64


def storage_bytes(width: int) -> int:
    """An integer is kept in 1, 2, 4 or a multiple of 8 bytes, least significant first."""
    return next((size for size in (1, 2, 4) if width <= 8 * size), round_up(width, 64) // 8)


def word_count(width: int) -> int:
    return -(-width // 64)


class StateLayout:
    """Byte offsets by name. Counters and registers come last, on pages of their own."""

    def __init__(self, program: Program) -> None:
        self.size = 0
        self.tables = {name: self._take(TableHead.SIZE) for name in program.tables}
        self.value_sets = {name: self._take(ValueSetHead.SIZE) for name in program.value_sets}
        self.meters = {
            name: self._take(spec.size * MeterCell.SIZE) for name, spec in program.meters.items()
        }
        self.clearable_from = self.size = round_up(self.size + 1, mmap.PAGESIZE)
        self.counters = {
            name: self._take_array(spec.size * CounterCell.SIZE)
            for name, spec in program.counters.items()
        }
        self.registers = {
            name: self._take_array(spec.size * storage_bytes(spec.width))
            for name, spec in program.registers.items()
        }
        self.size = round_up(self.size + 1, mmap.PAGESIZE)
        names = sorted({action.name for action in program.actions.values()})
        self.action_codes = {name: code for code, name in enumerate(names, NO_ACTION + 1)}

    def _take(self, size: int) -> int:
        offset = self.size
        self.size += round_up(size, WORD_BYTES)
        return offset

    def _take_array(self, size: int) -> int:
        """Arrays of a power-of-two size are staggered, or one index would hit one cache set."""
        if size >= CACHE_LINE_BYTES:
            self.size = round_up(self.size, CACHE_LINE_BYTES) + CACHE_LINE_BYTES
        return self._take(size)


def argument_offsets(action: ActionSpec) -> list[int]:
    """Where each argument starts within a `Call`, and last where the call ends.

    Each has a sign bit to spare, since BMv2 lets a program's own entries pass negative numbers.
    """
    sizes = (word_count(param.width + 1) * WORD_BYTES for param in action.params)
    return list(accumulate(sizes, initial=Call.SIZE))


class KeyLayout:
    """How a table's key fields are packed into words, the first field lowest."""

    def __init__(self, keys: Sequence[KeySpec]) -> None:
        widths = [0 if key.kind == "range" else key.width for key in keys]
        *self.shifts, packed_width = accumulate(widths, initial=0)
        self.word_count = word_count(packed_width)
        self.range_count = sum(key.kind == "range" for key in keys)
