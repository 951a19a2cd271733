"""Ends a gRPC call with a P4Runtime error, and a status for each item of a failed batch."""

import contextlib
from collections.abc import Iterator

import grpc
from finsy.proto import p4r, rpc_status

from olaf_switch.errors import SwitchError
from olaf_switch.p4runtime.errors import BatchError, canonical_code, status_code

# By default a gRPC client may throw away metadata over 8 KiB, and every status code with it.
_DETAILS_LIMIT_BYTES = 6500
_BARE_DETAIL_BYTES = 42


@contextlib.contextmanager
def reporting(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except SwitchError as error:
        if isinstance(error, BatchError):
            details = _batch_status(error).SerializeToString()
            context.set_trailing_metadata((("grpc-status-details-bin", details),))
        context.abort(status_code(error), str(error))


def _batch_status(batch: BatchError) -> rpc_status.Status:
    """Every item gets its code. They get messages too while there is room, the first always."""
    status = rpc_status.Status(code=canonical_code(batch), message=str(batch))
    room_bytes = max(1, _DETAILS_LIMIT_BYTES - _BARE_DETAIL_BYTES * len(batch.outcomes))
    for outcome in batch.outcomes:
        detail = p4r.Error()
        if outcome is not None:
            detail.canonical_code = canonical_code(outcome)
            detail.message = str(outcome) if room_bytes > 0 else ""
            room_bytes -= len(detail.message)
        status.details.add().Pack(detail)
    return status
