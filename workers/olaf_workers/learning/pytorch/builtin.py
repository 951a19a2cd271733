"""The built-in model: an actor MLP and a critic MLP, which share a CNN for each image."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from olaf_workers.learning.pytorch.inputs import part_input, part_shape
from olaf_workers.learning.task.layout import Layout

IMAGE_FEATURES = 128
# Filters, kernel, stride and padding. The first is the Atari DQN's, which needs 36 pixels a side.
_LARGE_CNN = ((32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0))
_SMALL_CNN = ((16, 3, 1, 1), (32, 3, 2, 1))


class BuiltinModel(nn.Module):
    """Without images, its parameters are in the order of the native backend's weights."""

    def __init__(self, layout: Layout, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self._images = layout.observations.images
        self._features = layout.observations.features
        inputs = self._features + IMAGE_FEATURES * len(self._images)
        self.actor = _mlp([inputs, *hidden, layout.actions.outputs], last_gain=0.01)
        self.critic = _mlp([inputs, *hidden, 1], last_gain=1.0)
        self.cnns = nn.ModuleList(_cnn(*part_shape(image)) for image in self._images)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        seen = [cnn(part_input(rows, i)) for cnn, i in zip(self.cnns, self._images, strict=True)]
        features = torch.cat([rows[:, : self._features], *seen], dim=1)
        return self.actor(features), self.critic(features)[:, 0]


def _mlp(widths: list[int], last_gain: float) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [_orthogonal(nn.Linear(inputs, outputs)), nn.Tanh()]
    return nn.Sequential(*layers, _orthogonal(nn.Linear(widths[-2], widths[-1]), last_gain))


def _cnn(channels: int, height: int, width: int) -> nn.Sequential:
    cnn = nn.Sequential()
    blank = torch.zeros(1, channels, height, width)
    for filters, kernel, stride, padding in _LARGE_CNN if min(height, width) >= 36 else _SMALL_CNN:
        cnn.append(_orthogonal(nn.Conv2d(channels, filters, kernel, stride, padding)))
        cnn.append(nn.ReLU())
        channels = filters
    last = _orthogonal(nn.Linear(cnn(blank).numel(), IMAGE_FEATURES))
    return nn.Sequential(*cnn, nn.Flatten(), last, nn.ReLU())


def _orthogonal(layer: nn.Linear | nn.Conv2d, gain: float = math.sqrt(2)) -> nn.Module:
    assert layer.bias is not None
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer
