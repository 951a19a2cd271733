"""The whole of a policy, from raw observation to the env's action, as one torch program."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor, nn

from olaf_core.errors import InputError
from olaf_core.experiment import Job
from olaf_workers.learning.normaliser import LIMIT
from olaf_workers.learning.policy import Policy
from olaf_workers.learning.pytorch.network import TorchNetwork
from olaf_workers.learning.task.actions import ActionPart
from olaf_workers.learning.task.layout import Layout
from olaf_workers.learning.task.nesting import nest, pick
from olaf_workers.learning.task.observations import ObservationPart
from olaf_workers.user_code import describe


class StandalonePolicy(nn.Module):
    """Mirrors ObservationLayout.write, Policy.act and ActionLayout.read, which are numpy."""

    def __init__(self, job: Job, layout: Layout, policy: Policy) -> None:
        super().__init__()
        network = TorchNetwork(job, layout)
        network.weights[:] = policy.network.weights
        self.model = network.module.requires_grad_(False)
        for parameter in self.model.parameters():
            parameter.data = parameter.data.clone()  # The file cannot hold views of one array.
        self._layout = layout
        self._normaliser = policy.normaliser

    def forward(self, observations: Any) -> Any:
        parts = self._layout.observations.parts
        rows = torch.cat([_columns(pick(observations, part.keys), part) for part in parts], dim=1)
        outputs, _ = self.model(self._normalise(rows))
        actions = self._layout.actions
        *logits, means = outputs.split([*actions.choices, actions.reals], dim=1)
        best = torch.cat([*(each.argmax(1, keepdim=True).float() for each in logits), means], dim=1)
        return nest(actions.space, {part.keys: _action(best, part) for part in actions.parts})

    def _normalise(self, rows: Tensor) -> Tensor:
        mean, scale = _constant(self._normaliser.mean), _constant(self._normaliser.scale)
        if not len(mean):
            return rows
        reals = ((rows[:, : len(mean)] - mean) * scale).clamp(-LIMIT, LIMIT)
        return torch.cat([reals, rows[:, len(mean) :]], dim=1)


def _columns(values: Tensor, part: ObservationPart) -> Tensor:
    rows, space = values.reshape(values.shape[0], -1), part.space
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        starts = np.ravel(space.start)
        options = [start + np.arange(size) for start, size in zip(starts, sizes, strict=True)]
        owners = _constant(np.repeat(np.arange(len(sizes)), sizes))
        rows = rows[:, owners] == _constant(np.concatenate(options))
    # A cast would tie the program to the example's dtype, which envs often do not keep to.
    return torch.empty(rows.shape, dtype=torch.float32).copy_(rows)


def _action(rows: Tensor, part: ActionPart) -> Tensor:
    values = _constant(part.offset) + _constant(part.scale) * rows[:, part.columns]
    values = values.clamp(_constant(part.low), _constant(part.high))
    values = values.round() if part.whole_numbers else values
    return values.to(_zeros(part).dtype).reshape(rows.shape[0], *(part.space.shape or ()))


def _constant(array: NDArray[Any]) -> Tensor:
    """In memory of its own: torch fails to save constants that are parts of one array."""
    return torch.from_numpy(array.copy())


def _zeros(part: ActionPart | ObservationPart) -> Tensor:
    """A batch of two: torch takes a dimension of one to be fixed."""
    return torch.from_numpy(np.zeros((2, *(part.space.shape or ())), part.space.dtype))


def save_standalone(job: Job, layout: Layout, policy: Policy, path: Path) -> None:
    space, parts = layout.observations.space, layout.observations.parts
    example = nest(space, {part.keys: _zeros(part) for part in parts})
    batch = torch.export.Dim("batch")
    any_batch = nest(space, {part.keys: {0: batch} for part in parts})
    standalone = StandalonePolicy(job, layout, policy)
    try:
        program = torch.export.export(
            standalone, (example,), dynamic_shapes=(any_batch,), strict=False
        )
    except Exception as error:
        raise InputError(
            f"torch.export cannot follow the model of job '{job.label}': {describe(error)[:300]}"
        ) from error
    with path.open("wb") as file:
        torch.export.save(program, file)
