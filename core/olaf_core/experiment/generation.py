"""The settings of generators, and of how workers learn from what those play."""

from pydantic import Field

from olaf_core.experiment.base import Settings


class GenerationSettings(Settings):
    """Holds when a job has generators."""

    batch_steps: int = Field(4096, ge=1)
    """Env steps that a worker learns from in one update."""
