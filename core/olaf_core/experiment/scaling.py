"""The settings by which a scheduler places a job's roles, and adds or removes generators."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from olaf_core.experiment.base import DurationMs, Settings

PlacedKind = Literal["server", "switch", "buffer", "worker", "generator"]
_BUILT_IN = ("cpu", "gpu", "memory", "object_store_memory")


def _checked_amount(amount: float) -> float:
    if 0 < amount < 0.001 or (amount > 1 and not amount.is_integer()):
        raise ValueError(f"{amount:g} cannot be reserved; give a whole number, or 0.001 to 1")
    return amount


def _checked_name(name: str) -> str:
    if not name or name.lower() in _BUILT_IN:
        raise ValueError(f"'{name}' is not a custom resource; CPUs and GPUs have keys of their own")
    return name


Amount = Annotated[float, Field(ge=0, le=1e6), AfterValidator(_checked_amount)]
ResourceName = Annotated[str, AfterValidator(_checked_name)]


class ScalingSettings(Settings):
    """How `--launcher ray` places the job's roles, and how many generators it runs."""

    cpus: dict[PlacedKind, Amount] = Field(default_factory=dict)
    """CPUs for each `server`, `switch`, `buffer`, `worker` or `generator`, as in
    `{ worker = 2 }`. By default 1. Switches go by the first job's settings."""
    gpus: dict[Literal["worker", "generator"], Amount] = Field(default_factory=dict)
    """GPUs for each `worker` or `generator`. By default 1 for a worker whose `device` is `cuda`."""
    resources: dict[PlacedKind, dict[ResourceName, Amount]] = Field(default_factory=dict)
    """Custom resources of nodes that a role needs, as in `{ generator = { spot = 1 } }`."""
    patience: DurationMs = Field(120_000.0, ge=1000)
    """How long a role may wait for room on a node."""
    max_generators: int | None = Field(None, ge=1, le=20_000)
    """The most generators that may run. By default their number stays."""
    min_generators: int = Field(1, ge=1)
    """The fewest, if their number may change."""
    period: DurationMs = Field(10_000.0, ge=1000)
    """The buffer is watched for this long before each decision."""
    max_age: DurationMs = Field(1000.0, ge=1)
    """Generators are removed while a backlog makes trajectories wait longer than this."""

    @model_validator(mode="after")
    def _limits_agree(self) -> Self:
        if self.max_generators is not None and self.min_generators > self.max_generators:
            raise ValueError("`min_generators` is over `max_generators`; lower it")
        return self
