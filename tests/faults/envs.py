"""A wrapper with which a test keeps a run in mid-training for as long as its faults take."""

import os
import sys
import time

import gymnasium as gym


class Held(gym.Wrapper):
    """While the file `hold` exists, workers play slowly, and the judge finds no reward.

    The workers that are `scaled` get rewards that are `factor` times as large, held or not.
    """

    def __init__(self, env, hold, step_s, scaled=(), factor=1.0):
        super().__init__(env)
        self._hold, self._step_s, self._steps = hold, step_s, 0
        self._is_worker = sys.argv[1:3] == ["role", "worker"]
        self._factor = factor if any(f"--number={n}" in sys.argv for n in scaled) else 1.0

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not os.path.exists(self._hold):  # noqa: PTH110
            return observation, reward * self._factor, terminated, truncated, info
        if not self._is_worker:
            return observation, 0.0, True, truncated, info
        self._steps += 1
        if self._steps % 16 == 0:
            time.sleep(16 * self._step_s)
        return observation, reward * self._factor, terminated, truncated, info
