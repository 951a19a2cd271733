"""Scores a model: its most likely actions, its own frozen statistics, many episodes at once."""

from collections.abc import Callable
from contextlib import closing
from typing import Protocol

import numpy as np

from olaf_core.experiment import Job
from olaf_core.model import Floats, Model
from olaf_workers.learning.policy import Policy
from olaf_workers.learning.task.flat_env import FlatEnv
from olaf_workers.learning.threads import one_thread

MAX_ENVS = 16
STEPS_WITHOUT_A_TIME_LIMIT = 10_000


class Player(Protocol):
    """What evaluation needs of a `Policy`."""

    def load(self, model: Model) -> None: ...

    def acting(
        self, observations: Floats, noise: Floats, actions: Floats
    ) -> Callable[[int], None]: ...


def evaluate(
    job: Job,
    model: Model,
    episodes: int,
    seed: int,
    *,
    cancelled: Callable[[], bool] = lambda: False,
) -> list[float]:
    """The returns of that many episodes. Once `cancelled`, none: the first to end are no sample."""
    with closing(Evaluator(job, cancelled)) as evaluator:
        return evaluator.play(model, episodes, seed)


class Evaluator:
    """Keeps its envs from one evaluation to the next, since making them takes longer than some."""

    def __init__(
        self, job: Job, cancelled: Callable[[], bool] = lambda: False, player: Player | None = None
    ) -> None:
        self._job = job
        self._cancelled = cancelled
        self._envs: list[FlatEnv] = []
        self._player = player

    def play(self, model: Model, episodes: int, seed: int) -> list[float]:
        if episodes < 1:
            return []
        while len(self._envs) < min(episodes, MAX_ENVS):
            self._envs.append(FlatEnv(self._job))
        self._player = self._player or Policy(self._job, self._envs[0].layout)
        self._player.load(model)
        with one_thread():
            games = Episodes(self._envs[:episodes], episode_seeds(seed, episodes), self._player)
            while games.running:
                if self._cancelled():
                    return []
                games.step()
        return games.returns

    def close(self) -> None:
        for env in self._envs:
            env.close()


def episode_seeds(seed: int, episodes: int) -> list[int]:
    """A stream apart from the one that a learner with the same seed trains on."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))
    return [int(drawn) for drawn in rng.integers(2**31, size=episodes)]


class Episodes:
    """Plays one episode for each seed. All that start are finished, so none is favoured."""

    def __init__(self, envs: list[FlatEnv], seeds: list[int], player: Player) -> None:
        self._envs = envs
        self._layout = layout = envs[0].layout
        observations, noise, actions = (
            np.zeros((1, len(envs), width), np.float32)
            for width in (layout.observations.width, layout.actions.outputs, layout.actions.width)
        )
        self._act = player.acting(observations, noise, actions)
        self._rows, self._actions = list(observations[0]), actions[0]
        self._waiting = enumerate(seeds)
        spec = envs[0].env.spec
        self._max_steps = (spec and spec.max_episode_steps) or STEPS_WITHOUT_A_TIME_LIMIT
        self.returns = [0.0] * len(seeds)
        self.running: dict[int, int] = {}
        """The episode that each busy env plays."""
        for index in range(len(envs)):
            self._start_next(index)

    def step(self) -> None:
        self._act(0)
        actions = self._layout.actions.read(self._actions)
        for index in list(self.running):
            env = self._envs[index]
            _, terminated, truncated = env.step(actions[index], self._rows[index])
            if terminated or truncated or env.episode_steps >= self._max_steps:
                self.returns[self.running.pop(index)] = env.episode_return
                self._start_next(index)

    def _start_next(self, index: int) -> None:
        if waiting := next(self._waiting, None):
            self.running[index], seed = waiting
            self._envs[index].reset(self._rows[index], seed)
