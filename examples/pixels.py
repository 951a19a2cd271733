"""Catch, a game that is played from pixels, and a convolutional policy for it.

olaf train --config examples/pixels.toml
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor, nn

CELLS = 12
CELL_PIXELS = 3
Image = NDArray[np.uint8]


class Catch(gymnasium.Env[Image, int]):
    """A ball falls down a random column. Catching it pays 1, and missing it costs 1.

    The paddle covers 3 of the 12 columns, so a policy that cannot see averages -0.5 at best.
    """

    def __init__(self) -> None:
        side = CELLS * CELL_PIXELS
        self.observation_space = spaces.Box(0, 255, (side, side), np.uint8)
        self.action_space = spaces.Discrete(3)  # type: ignore[assignment]
        self._row = self._column = self._paddle = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Image, dict[str, Any]]:
        super().reset(seed=seed)
        self._row, self._column = 0, int(self.np_random.integers(CELLS))
        self._paddle = int(self.np_random.integers(1, CELLS - 1))
        return self._image(), {}

    def step(self, action: int) -> tuple[Image, float, bool, bool, dict[str, Any]]:
        self._paddle = min(max(self._paddle + int(action) - 1, 1), CELLS - 2)
        self._row += 1
        has_landed = self._row == CELLS - 1
        payoff = 1.0 if abs(self._paddle - self._column) <= 1 else -1.0
        return self._image(), payoff if has_landed else 0.0, has_landed, False, {}

    def _image(self) -> Image:
        cells = np.zeros((CELLS, CELLS), np.uint8)
        cells[-1, self._paddle - 1 : self._paddle + 2] = 160
        cells[self._row, self._column] = 255
        return cells.repeat(CELL_PIXELS, axis=0).repeat(CELL_PIXELS, axis=1)


class ConvNet(nn.Module):
    """1.2 million weights, which is far more than the game needs."""

    def __init__(self, observation_space: spaces.Box, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(observation_space.shape[0], 16, kernel_size=3, stride=3, bias=False),
            nn.ReLU(),
            nn.Conv2d(16, 32, kernel_size=3, bias=False),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(32 * 10 * 10, 384),
            nn.LayerNorm(384),
            nn.ReLU(),
        )
        self.actor, self.critic = nn.Linear(384, outputs), nn.Linear(384, 1)
        nn.init.zeros_(self.actor.weight)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(images)
        return self.actor(features), self.critic(features)


gymnasium.register("Catch-v0", Catch, reward_threshold=0.9)
