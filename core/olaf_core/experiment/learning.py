"""The settings of a worker's learner: its env's wrappers, its model, and PPO."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, PositiveInt, model_validator

from olaf_core.experiment.base import AnyCase, Settings

Arguments = dict[str, JsonValue]


class WrapperSettings(Settings):
    """A wrapper around the env. One that takes no arguments can be written as its name alone."""

    name: str
    """A class of `gymnasium.wrappers`, or your own as `module:Name`."""
    args: Arguments = Field(default_factory=dict)
    """Keyword arguments, passed after the env."""

    @model_validator(mode="before")
    @classmethod
    def _name_or_table(cls, wrapper: Any) -> Any:
        return {"name": wrapper} if isinstance(wrapper, str) else wrapper


class ModelSettings(Settings):
    """The policy and its critic."""

    name: str | None = None
    """Your own torch model as `module:Class`. By default an MLP, behind a CNN for images."""
    args: Arguments = Field(default_factory=dict)
    """Keyword arguments for your own model."""
    hidden: tuple[PositiveInt, ...] = (64, 64)
    """Widths of the hidden layers of the built-in actor and critic."""
    backend: Annotated[Literal["auto", "native", "torch"], AnyCase] = "auto"
    """`native` runs the built-in MLP without torch; `auto` takes it whenever it can."""
    initial_std: float = Field(0.6, gt=0)
    """The noise of continuous actions at first, on a scale where their bounds are -1 and 1."""
    normalise_observations: bool = True
    """Scale observations by statistics that all workers share."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.args and self.name is None:
            raise ValueError("`args` are for your own model; add name = 'module:Class'")
        if self.backend == "native" and self.name is not None:
            raise ValueError("the native backend runs only the built-in MLP; set backend = 'auto'")
        return self


class PpoSettings(Settings):
    """How a worker turns experience into an update."""

    envs: int = Field(4, ge=1)
    """Envs that each worker steps together."""
    steps: int = Field(32, ge=1)
    """Steps of each env in one update."""
    gamma: float = Field(0.99, ge=0, le=1)
    """Discount."""
    gae_lambda: float = Field(0.95, ge=0, le=1)
    """The lambda of generalised advantage estimation."""
    normalise_rewards: bool = True
    """Divide rewards by the deviation of the discounted return, which all workers share."""
    normalise_advantages: bool = True
    """Give each rollout's advantages mean 0 and deviation 1."""
    value_coefficient: float = Field(0.5, ge=0)
    """The weight of the critic's squared error in the loss."""
    entropy_coefficient: float = Field(0.0, ge=0)
    """The weight of the entropy bonus in the loss."""
    max_gradient_norm: float = Field(1.0, gt=0)
    """Gradients are clipped to this norm."""
    local_steps: int = Field(0, ge=0)
    """0 sends one plain gradient. More takes that many optimiser steps and sends the change."""
    minibatch: int | None = Field(None, ge=1)
    """Transitions in each local step. By default, the whole rollout."""
    local_learning_rate: float = Field(0.001, gt=0)
    """Adam's rate in local steps."""
    clip_range: float = Field(0.2, gt=0)
    """Local steps gain nothing by moving an action's probability ratio further than this from 1."""
