"""Cuts rows of observations into the tensors that a model is given."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from olaf_workers.learning.task.nesting import nest
from olaf_workers.learning.task.observations import Kind, ObservationLayout, ObservationPart


def part_input(rows: Tensor, part: ObservationPart) -> Tensor:
    columns = rows[:, part.columns]
    if isinstance(part.space, spaces.Discrete | spaces.MultiDiscrete):
        return columns
    shaped = columns.reshape(-1, *part.space.shape)
    return _channels_first(shaped) / 255 if part.kind is Kind.IMAGE else shaped


def part_shape(part: ObservationPart) -> tuple[int, ...]:
    return tuple(part_input(torch.zeros(1, part.columns.stop), part).shape[1:])


def nested_input(rows: Tensor, layout: ObservationLayout) -> Any:
    return nest(layout.space, {part.keys: part_input(rows, part) for part in layout.parts})


def input_space(layout: ObservationLayout) -> spaces.Space[Any]:
    """The space of one element of `nested_input`."""
    boxes = {part.keys: spaces.Box(-np.inf, np.inf, part_shape(part)) for part in layout.parts}
    return _as_space(nest(layout.space, boxes))


def _as_space(nested: Any) -> spaces.Space[Any]:
    if isinstance(nested, dict):
        return spaces.Dict([(key, _as_space(part)) for key, part in nested.items()])
    if isinstance(nested, tuple):
        return spaces.Tuple(map(_as_space, nested))
    assert isinstance(nested, spaces.Box)
    return nested


def _channels_first(images: Tensor) -> Tensor:
    """The channels are at whichever end is shorter. Stacked frames become more channels."""
    if images.dim() == 3:
        return images.unsqueeze(1)
    if images.shape[-1] < images.shape[-3]:
        images = images.movedim(-1, -3)
    return images.flatten(1, -3)
