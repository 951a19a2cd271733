"""The failures that only P4Runtime has, and the gRPC status code of every failure."""

from collections.abc import Sequence

from grpc import StatusCode

from olaf_switch import errors
from olaf_switch.errors import SwitchError


class PermissionDeniedError(SwitchError):
    """The client is not the primary, or the action is barred from that kind of entry."""


class RebindError(SwitchError):
    """A stream tried to move to another device or role."""


class TooManyStreamsError(SwitchError):
    """The server has no thread to spare for another stream."""


class ListenError(SwitchError):
    """The server cannot listen on its address."""


class BatchError(SwitchError):
    """Some items of a batch failed. `outcomes` has one element per item, None for a success."""

    def __init__(self, outcomes: Sequence[SwitchError | None]) -> None:
        self.outcomes = tuple(outcomes)
        failures = [(index, error) for index, error in enumerate(outcomes) if error is not None]
        index, first = failures[0]
        super().__init__(
            f"{len(failures)} of {len(outcomes)} failed, the first at index {index}: {first}"
        )


_CODES: dict[type[SwitchError], StatusCode] = {
    errors.AlreadyExistsError: StatusCode.ALREADY_EXISTS,
    errors.ImmutableError: StatusCode.PERMISSION_DENIED,
    errors.InUseError: StatusCode.FAILED_PRECONDITION,
    errors.InvalidArgumentError: StatusCode.INVALID_ARGUMENT,
    errors.NoProgramError: StatusCode.FAILED_PRECONDITION,
    errors.NotFoundError: StatusCode.NOT_FOUND,
    errors.OutOfRangeError: StatusCode.OUT_OF_RANGE,
    errors.ProgramError: StatusCode.INVALID_ARGUMENT,
    errors.TableFullError: StatusCode.RESOURCE_EXHAUSTED,
    errors.UnsupportedError: StatusCode.UNIMPLEMENTED,
    PermissionDeniedError: StatusCode.PERMISSION_DENIED,
    RebindError: StatusCode.FAILED_PRECONDITION,
    TooManyStreamsError: StatusCode.RESOURCE_EXHAUSTED,
}


def status_code(error: SwitchError) -> StatusCode:
    return _CODES.get(type(error), StatusCode.UNKNOWN)


def canonical_code(error: SwitchError) -> int:
    """The status code as the number that protobuf messages carry."""
    return int(status_code(error).value[0])
