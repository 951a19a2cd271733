"""The settings of a worker's learner: its model, and PPO."""

from pydantic import Field

from olaf_core.experiment.base import Settings


class ModelSettings(Settings):
    """The policy and its critic."""

    hidden: tuple[int, ...] = (64, 64)
    """Widths of the hidden layers of the built-in actor and critic."""
    normalise_observations: bool = True
    """Scale observations by statistics that all workers share."""


class PpoSettings(Settings):
    """How a worker turns experience into an update."""

    envs: int = Field(4, ge=1)
    """Envs that each worker steps together."""
    steps: int = Field(32, ge=1)
    """Steps of each env in one update."""
    gamma: float = Field(0.98, ge=0, le=1)
    """Discount."""
    gae_lambda: float = Field(0.8, ge=0, le=1)
    """The lambda of generalised advantage estimation."""
    max_gradient_norm: float = Field(1.0, gt=0)
    """Gradients are clipped to this norm."""
    local_steps: int = Field(0, ge=0)
    """0 sends one plain gradient. More takes that many optimiser steps and sends the change."""
