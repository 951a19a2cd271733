"""The settings of generators, and of how workers learn from what those play."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from olaf_core.experiment.base import AnyCase, DurationMs, Settings


class GenerationSettings(Settings):
    """Holds when a job has generators. Each plays `ppo.envs` envs, `ppo.steps` at a time."""

    batch_steps: int = Field(4096, ge=1)
    """Env steps that a worker learns from in one update, when the buffer has that many."""
    min_batch_steps: int | None = Field(None, ge=1)
    """With a short backlog a batch shrinks, down to this. By default `ppo.envs` x `ppo.steps`."""
    batch_patience: DurationMs = Field(1000.0, ge=1, le=60_000)
    """After waiting so long for `min_batch_steps`, a worker learns from what there is."""
    source: Annotated[Literal["server", "store"], AnyCase] = "server"
    """Where generators get the model: from the `server` over gRPC, or from its `store`."""
    follow_every: DurationMs | None = None
    """The time between a generator's requests for a newer version. By default it adapts."""

    @model_validator(mode="after")
    def _batch_limits_agree(self) -> Self:
        if (self.min_batch_steps or 0) > self.batch_steps:
            raise ValueError(
                f"`min_batch_steps` is over `batch_steps`; give {self.batch_steps} or less"
            )
        return self
