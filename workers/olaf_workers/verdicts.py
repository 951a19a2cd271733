"""What a worker makes of a server that does not welcome it."""

from olaf_core.errors import JobFinishedError, RunError, ShutOutError
from olaf_core.shards import Sharding
from olaf_core.wire import Verdict
from olaf_core.wire.layouts import Message


def check_welcome(welcome: Message, sharding: Sharding) -> None:
    if welcome.verdict == Verdict.FINISHED:
        raise JobFinishedError("the server says that the job is done")
    if welcome.verdict == Verdict.FULL:
        raise RunError("the server has no worker number left; stop some workers")
    if welcome.verdict == Verdict.OTHER_RUN:
        raise RunError("the server belongs to another run; start both from the same plan")
    if welcome.verdict == Verdict.SHUT_OUT:
        raise ShutOutError(
            "the server has shut this worker out for sending NaN, huge values or another model's "
            "updates; its log says which"
        )
    if welcome.verdict != Verdict.WELCOME or welcome.shard_values != sharding.values:
        raise RunError(
            f"the server has {welcome.parameters} weights in shards of {welcome.shard_values}, "
            f"and this worker {sharding.shape.parameters} in shards of {sharding.values}; "
            "start both from the same plan"
        )
