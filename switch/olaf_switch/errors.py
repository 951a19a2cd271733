"""What the switch raises. Each control-plane error stands for one gRPC status code."""


class SwitchError(Exception):
    """The base of every error that the switch raises."""


class ProgramError(SwitchError):
    """The program is not well-formed BMv2 JSON for v1model (INVALID_ARGUMENT)."""


class UnsupportedError(SwitchError):
    """The program uses something that this switch does not implement (UNIMPLEMENTED)."""

    def __init__(self, feature: str) -> None:
        super().__init__(f"the embedded switch does not support {feature}")
        self.feature = feature


class NoProgramError(SwitchError):
    """No program is loaded yet (FAILED_PRECONDITION)."""


class NotFoundError(SwitchError):
    """No object or entry has that name or key (NOT_FOUND)."""


class AlreadyExistsError(SwitchError):
    """An entry with that key exists (ALREADY_EXISTS)."""


class InvalidArgumentError(SwitchError):
    """A key, action, priority or value does not suit its object (INVALID_ARGUMENT)."""


class OutOfRangeError(SwitchError):
    """An index lies outside its array (OUT_OF_RANGE)."""


class TableFullError(SwitchError):
    """The object holds as many entries as the program allows (RESOURCE_EXHAUSTED)."""


class ImmutableError(SwitchError):
    """The program declares the entries or the default action `const` (PERMISSION_DENIED)."""


class InUseError(SwitchError):
    """A group or a table entry still refers to the member or group (FAILED_PRECONDITION)."""


class PacketError(SwitchError):
    """A packet did something that would abort BMv2 or keep it busy for ever."""
