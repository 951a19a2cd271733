"""Carries out a script's commands, in order, on a switch that has its program loaded."""

import operator

from olaf_switch.control.tables import Table
from olaf_switch.entries import Count, Entry
from olaf_switch.errors import PacketError, SwitchError
from olaf_switch.stf.commands import (
    Add,
    CheckCounter,
    Command,
    Control,
    RemoveAll,
    Script,
    Send,
    SetDefault,
    StfError,
)
from olaf_switch.stf.controls import Controls
from olaf_switch.stf.names import resolve
from olaf_switch.stf.outcome import Outcome, Output, Remark, judge
from olaf_switch.stf.tables import action_of, entry_of
from olaf_switch.switch import Switch

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def run_script(switch: Switch, script: Script) -> Outcome:
    """Raises StfError for a command that does not fit the program. Wrong packets only fail."""
    run = _Run(switch)
    for line, command in script.commands.items():
        try:
            run.step(line, command)
        except PacketError as error:
            run.failures.append(Remark(line, str(error)))
        except (SwitchError, ValueError) as error:
            raise StfError(script.path, line, error) from error
    failures, notes = judge(script, run.outputs)
    return Outcome(
        failures=tuple(sorted(run.failures + failures)),
        notes=tuple(sorted(run.notes + notes)),
        packets_sent=run.packets_sent,
        packets_received=len(run.outputs),
    )


class _Run:
    def __init__(self, switch: Switch) -> None:
        self._switch = switch
        self._controls = Controls(switch)
        self._added: list[tuple[Table, Entry]] = []
        self._labelled: dict[str, tuple[Table, Entry]] = {}
        self.packets_sent = 0
        self.outputs: list[Output] = []
        self.failures: list[Remark] = []
        self.notes: list[Remark] = []

    def step(self, line: int, command: Command) -> None:
        """Expectations are judged at the end, so they do nothing here."""
        match command:
            case Send(port, data):
                # A virtual clock, one microsecond for each packet, keeps every run the same.
                self.packets_sent += 1
                departures = self._switch.inject(port, data, now_us=self.packets_sent)
                self.outputs += [Output(line, *departure) for departure in departures]
            case Add():
                self._add(command)
            case SetDefault(name, call):
                table = self._table(name)
                table.set_default(action_of(table.spec, call))
            case RemoveAll():
                while self._added:
                    table, entry = self._added.pop()
                    table.delete(entry.key, entry.priority)
            case CheckCounter():
                self._check_counter(line, command)
            case Control():
                if printed := self._controls.run(command):
                    self.notes.append(Remark(line, printed))

    def _table(self, name: str) -> Table:
        return self._switch.table(resolve("table", name, self._switch.program.tables))

    def _add(self, add: Add) -> None:
        table = self._table(add.table)
        entry = entry_of(table.spec, add)
        table.insert(entry)
        self._added.append((table, entry))
        if add.label:
            self._labelled[add.label] = table, entry

    def _check_counter(self, line: int, check: CheckCounter) -> None:
        actual = getattr(self._count(check.counter, check.index), check.unit)
        if not _COMPARISONS[check.comparison](actual, check.value):
            found = f"{check.counter}({check.index}) has {actual} {check.unit}"
            self.failures.append(Remark(line, f"{found}, not {check.comparison} {check.value}"))

    def _count(self, written: str, index: int | str) -> Count:
        program = self._switch.program
        counters = {raw["name"]: raw.get("binding") for raw in program.section("counter_arrays")}
        name = resolve("counter", written, counters)
        if isinstance(index, int) and name in program.counters:
            return self._switch.counter(name).read(index)
        table, entry = self._labelled.get(str(index), (None, None))
        if table is None or entry is None or table.spec.name != counters[name]:
            wanted = "a number" if name in program.counters else f"a label from {counters[name]}"
            raise ValueError(f"the index of {name} is {wanted}, not {index}")
        return table.read_counter(entry.key, entry.priority)
