"""One loaded program: its machine code, its memory and its control-plane objects."""

import mmap
import sys
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from olaf_switch.compiler.state import StateLayout
from olaf_switch.control.arrays import Counter, Meter, Register, ValueSet
from olaf_switch.control.calls import Actions
from olaf_switch.control.profiles import ActionProfile
from olaf_switch.control.replication import ReplicaLists
from olaf_switch.control.tables import Table
from olaf_switch.errors import ProgramError, SwitchError
from olaf_switch.native.libc import memset
from olaf_switch.native.library import Library
from olaf_switch.native.lock import Lock
from olaf_switch.native.memory import Bytes, round_up
from olaf_switch.program import Program, reading
from olaf_switch.runtime.engine import Engine, Stages
from olaf_switch.runtime.lives import MAX_PACKETS
from olaf_switch.runtime.lookup import TableHead
from olaf_switch.runtime.packet import (
    BUFFER_BYTES,
    CLONE_SESSION_COUNT,
    MULTICAST_GROUP_COUNT,
    PORT_COUNT,
)
from olaf_switch.runtime.pool import fill_pool
from olaf_switch.trace import Tracer


@lru_cache(maxsize=1)
def parsed(program_json: bytes) -> Program:
    """A program is checked against its P4Info and then loaded, and parsing is much of either."""
    return Program(program_json)


class Pipeline:
    def __init__(
        self, program_json: bytes, lock: Lock, loop_ports: Collection[int], *, traced: bool
    ) -> None:
        self.program = program = parsed(program_json)
        self._lock = lock
        with reading("the program's JSON"):
            self._layout = layout = StateLayout(program)
            self.tracer = Tracer(program, layout) if traced else None
        self._code = Library(
            (b"traced" if traced else b"plain") + program_json, lambda: _build(program, traced)
        )
        self.multicast_groups = ReplicaLists(
            "multicast group", range(1, MULTICAST_GROUP_COUNT), lock
        )
        self.clone_sessions = ReplicaLists("clone session", range(CLONE_SESSION_COUNT), lock)
        try:
            self._state = Bytes.allocate(layout.size)
            self.engine = self._new_engine(loop_ports)
        except OSError as error:
            raise ProgramError(f"the program needs more memory than there is: {error}") from error
        self._expose_arrays()
        try:
            self._expose_tables()
        except SwitchError as error:
            raise ProgramError(f"one of the program's own entries is invalid: {error}") from error

    def _new_engine(self, loop_ports: Collection[int]) -> Engine:
        engine = Engine.allocate(extra_bytes=PORT_COUNT)
        for stage in Stages.__annotations__:
            setattr(engine.stages, stage, self._code[stage])
        engine.state = self._state
        engine.multicast_groups = self.multicast_groups.addresses
        engine.clone_sessions = self.clone_sessions.addresses
        engine.log = self.tracer.log if self.tracer else None
        engine.is_loop_port = Bytes(engine + 1)
        for port in loop_ports:
            engine.is_loop_port[port] = True
        engine.buffer_offset = round_up(self._code["packet_bytes"](), 64)
        self._packets = fill_pool(engine.packets, MAX_PACKETS, engine.buffer_offset + BUFFER_BYTES)
        return engine

    def _expose_arrays(self) -> None:
        program, layout, state, lock = self.program, self._layout, self._state, self._lock
        self.registers = {
            name: Register(spec, state + layout.registers[name], lock)
            for name, spec in program.registers.items()
        }
        self.counters = {
            name: Counter(spec, state + layout.counters[name], lock)
            for name, spec in program.counters.items()
        }
        self.meters = {
            name: Meter(spec, state + layout.meters[name], lock)
            for name, spec in program.meters.items()
        }
        self.value_sets = {
            name: ValueSet(spec, state + layout.value_sets[name], lock)
            for name, spec in program.value_sets.items()
        }

    def _expose_tables(self) -> None:
        codes = self._layout.action_codes
        self.profiles = {
            name: ActionProfile(spec, Actions(name, spec.actions, codes), self._lock)
            for name, spec in self.program.profiles.items()
        }
        self.tables = {
            name: Table(
                spec,
                TableHead(self._state + self._layout.tables[name]),
                Actions(name, spec.actions, codes),
                self.profiles[spec.profile] if spec.profile else None,
                self._lock,
            )
            for name, spec in self.program.tables.items()
        }

    def clear_state(self) -> None:
        start = self._layout.clearable_from
        size = self._layout.size - start
        with self._lock:
            if sys.platform == "linux":  # The kernel drops the touched pages and skips the rest.
                self._state.owner.madvise(mmap.MADV_DONTNEED, start, size)
            else:
                memset(self._state + start, 0, size)
            for table in self.tables.values():
                table.clear_counters()


def _build(program: Program, traced: bool) -> Any:
    from olaf_switch.compiler.stages import build_module  # Not needed when the cache is warm.

    return build_module(program, traced=traced)
