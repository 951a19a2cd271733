"""An env whose steps are slow and uneven, like calls to a remote simulator or a tool."""

import time

import gymnasium as gym
import numpy as np

MEDIAN_S = 0.010


class Uneven(gym.Wrapper):
    """Each step also waits for a lognormal time. With `sigma` 1, one in 100 takes ten medians."""

    def __init__(self, env, sigma):
        super().__init__(env)
        self._sigma = sigma
        self._rng = np.random.default_rng()

    def step(self, action):
        time.sleep(MEDIAN_S * self._rng.lognormal(sigma=self._sigma))
        return self.env.step(action)
