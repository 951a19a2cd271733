"""The settings by which a scheduler places a job's roles, and adds or removes generators."""

from pydantic import Field

from olaf_core.experiment.base import Settings


class ScalingSettings(Settings):
    """How a scheduler sizes the job."""

    max_generators: int | None = Field(None, ge=1)
    """The most generators that may run. By default their number stays."""
