"""Checks actions against their declarations, and writes them where native code reads them."""

from collections.abc import Mapping

from olaf_switch.compiler.state import argument_offsets
from olaf_switch.entries import Action
from olaf_switch.errors import InvalidArgumentError
from olaf_switch.native.memory import Bytes, write_integer
from olaf_switch.program import ActionSpec
from olaf_switch.runtime.lookup import Call


def check_fits(what: str, value: int, width: int) -> None:
    if not 0 <= value < 1 << width:
        raise InvalidArgumentError(f"{what} has {width} bits, so it cannot be {value}")


class Actions:
    """The actions that one table or action profile may call."""

    def __init__(
        self, owner: str, specs: Mapping[str, ActionSpec], codes: Mapping[str, int]
    ) -> None:
        self._owner, self._specs, self._codes = owner, specs, codes
        self._call_bytes = max((argument_offsets(spec)[-1] for spec in specs.values()), default=0)

    def check(self, action: Action) -> None:
        for param, value in zip(self._spec(action).params, action.args, strict=True):
            check_fits(f"{param.name} of {action.name}", value, param.width)

    def unsigned(self, action: Action) -> Action:
        """The program's own entries may pass negative numbers."""
        pairs = zip(self._spec(action).params, action.args, strict=True)
        return Action(action.name, tuple(value % (1 << param.width) for param, value in pairs))

    def new_call(self, action: Action | None) -> Call:
        """It has room for any of the actions."""
        call = Call.allocate(extra_bytes=self._call_bytes)
        if action:
            self.rewrite(call, action)
        return call

    def rewrite(self, call: Call, action: Action) -> None:
        offsets = argument_offsets(self._spec(action))
        call.action = self._codes[action.name]
        for value, start, end in zip(action.args, offsets, offsets[1:], strict=False):
            write_integer(Bytes(call) + start, end - start, value)

    def _spec(self, action: Action) -> ActionSpec:
        spec = self._specs.get(action.name)
        if spec is None:
            known = ", ".join(self._specs)
            raise InvalidArgumentError(f"{self._owner} has no action {action.name}; it has {known}")
        if len(action.args) != len(spec.params):
            wanted = ", ".join(param.name for param in spec.params)
            raise InvalidArgumentError(f"{action.name} takes ({wanted}), not {action.args}")
        return spec
