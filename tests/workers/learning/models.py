"""Users' torch models, good and bad."""

import torch
from gymnasium.spaces import flatdim
from torch import nn

MODULE = "tests.workers.learning.models"


class Small(nn.Module):
    def __init__(self, observation_space, outputs, width=8):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(flatdim(observation_space), width), nn.Tanh())
        self.actor, self.critic = nn.Linear(width, outputs), nn.Linear(width, 1)

    def forward(self, observations):
        features = self.body(observations)
        return self.actor(features), self.critic(features)


class Awkward(Small):
    """Has dropout, a frozen random layer, an unused one, and changes its input in place."""

    def __init__(self, observation_space, outputs):
        super().__init__(observation_space, outputs)
        self.body[0].requires_grad_(False)
        self.body.append(nn.Dropout(0.5))
        self.unused = nn.Linear(1, 1)

    def forward(self, observations):
        return super().forward(observations.mul_(2))


class Nested(nn.Module):
    """For the observations called `everything`."""

    def __init__(self, observation_space, outputs):
        super().__init__()
        assert observation_space["camera"].shape == (3, 8, 6)
        assert observation_space["rest"]["tuple"][1].shape == (4,)
        self.head = nn.LazyLinear(outputs + 1)

    def forward(self, observations):
        colours = observations["camera"].mean(dim=(2, 3))
        both = self.head(torch.cat([colours, *observations["rest"]["tuple"]], dim=1))
        return both[:, 1:], both[:, 0]


class NoCritic(Small):
    def forward(self, observations):
        return super().forward(observations)[0]


class BatchNormed(Small):
    def __init__(self, observation_space, outputs):
        super().__init__(observation_space, outputs)
        self.body.append(nn.BatchNorm1d(8))


class GivesNan(Small):
    def forward(self, observations):
        outputs, values = super().forward(observations)
        return outputs * torch.nan, values


class NanGradient(Small):
    """Its outputs are finite, but its first few gradients are not."""

    def __init__(self, observation_space, outputs, times):
        super().__init__(observation_space, outputs)
        self.times = times
        self.actor.bias.register_hook(self._spoil)

    def _spoil(self, gradient):
        self.times -= 1
        return gradient * torch.nan if self.times >= 0 else gradient


class CountsThreads(Small):
    def forward(self, observations):
        assert torch.get_num_threads() == 1
        return super().forward(observations)
