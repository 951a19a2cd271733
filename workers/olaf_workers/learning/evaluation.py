"""Scores a model: its most likely actions, its own frozen statistics, many episodes at once."""

from collections.abc import Callable
from contextlib import ExitStack, closing

import numpy as np

from olaf_core.experiment import Job
from olaf_core.model import Model
from olaf_workers.learning.policy import Policy
from olaf_workers.learning.task.flat_env import FlatEnv, Outcome
from olaf_workers.learning.threads import one_thread

MAX_ENVS = 16
STEPS_WITHOUT_A_TIME_LIMIT = 10_000


def evaluate(
    job: Job,
    model: Model,
    episodes: int,
    seed: int,
    *,
    cancelled: Callable[[], bool] = lambda: False,
) -> list[float]:
    """The returns of that many episodes. Once `cancelled`, none: the first to end are no sample."""
    if episodes < 1:
        return []
    with ExitStack() as stack:
        envs = [stack.enter_context(closing(FlatEnv(job))) for _ in range(min(episodes, MAX_ENVS))]
        policy = Policy(job, envs[0].layout)
        policy.load(model)
        stack.enter_context(one_thread())
        games = Episodes(envs, episode_seeds(seed, episodes))
        while games.running:
            if cancelled():
                return []
            games.step(policy)
        return games.returns


def episode_seeds(seed: int, episodes: int) -> list[int]:
    """A stream apart from the one that a learner with the same seed trains on."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))
    return [int(drawn) for drawn in rng.integers(2**31, size=episodes)]


class Episodes:
    """Plays one episode for each seed. All that start are finished, so none is favoured."""

    def __init__(self, envs: list[FlatEnv], seeds: list[int]) -> None:
        self._envs = envs
        self._layout = envs[0].layout
        self._rows = np.empty((len(envs), self._layout.observations.width), np.float32)
        self._waiting = enumerate(seeds)
        spec = envs[0].env.spec
        self._max_steps = (spec and spec.max_episode_steps) or STEPS_WITHOUT_A_TIME_LIMIT
        self.returns = [0.0] * len(seeds)
        self.running: dict[int, int] = {}
        """The episode that each busy env plays."""
        for index in range(len(envs)):
            self._start_next(index)

    def step(self, policy: Policy) -> None:
        busy = list(self.running)
        actions = self._layout.actions.read(policy.act(self._rows[busy]))
        for index, action in zip(busy, actions, strict=True):
            env = self._envs[index]
            if self._is_over(env, env.step(action, self._rows[index])):
                self.returns[self.running.pop(index)] = env.episode_return
                self._start_next(index)

    def _is_over(self, env: FlatEnv, outcome: Outcome) -> bool:
        return outcome.terminated or outcome.truncated or env.episode_steps >= self._max_steps

    def _start_next(self, index: int) -> None:
        if waiting := next(self._waiting, None):
            self.running[index], seed = waiting
            self._envs[index].reset(self._rows[index], seed)
