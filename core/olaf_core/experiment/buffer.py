"""The settings of the experience buffer between generators and workers."""

from pydantic import Field

from olaf_core.experiment.base import Settings


class BufferSettings(Settings):
    """Where trajectories wait for a worker, when a job has generators."""

    capacity: int = Field(1_000_000, ge=1)
    """The most trajectories that it holds."""
