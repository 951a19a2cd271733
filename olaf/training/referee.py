"""The rule for whether a model has reached its job's target, in live and simulated runs alike."""

import itertools
import math
from collections.abc import Callable
from statistics import fmean, stdev

from olaf_core.experiment import Job
from olaf_core.model import Model
from olaf_workers.learning.evaluation import Evaluator, Player

SCREENING_EPISODES = 8
_SCREENING_SLACK = 0.5  # Of the target's size, by which one episode may fall short of it.
_EPISODES_AT_ONCE = 16
_STANDARD_ERRORS = 2


class CancelledError(Exception):
    pass


class Referee:
    """A few episodes screen a model; one that passes plays `eval_episodes` new ones.

    Either part ends early once the model is too far behind, so failing is cheap. Passing always
    takes every episode.
    """

    def __init__(
        self,
        job: Job,
        seed: int,
        cancelled: Callable[[], bool] = lambda: False,
        player: Player | None = None,
    ) -> None:
        self._job = job
        self._evaluator = Evaluator(job, cancelled, player)
        # Apart from the small seeds that people give `olaf eval`, which so stays a held-out test.
        self._seeds = itertools.count((seed + 1) << 32)
        self.episodes = 0
        """How many it has played in all."""

    def assess(self, model: Model, to_beat: float = math.inf) -> float:
        """A mean reward, which `passes` or not. Screening goes on while it may reach `to_beat`."""
        target = self._job.target_reward
        if target is None:
            return self.score(model, SCREENING_EPISODES)
        reward = self._screen(model, min(target, to_beat))
        return self._examine(model, target) if self.passes(reward) else reward

    def passes(self, reward: float) -> bool:
        return self._job.target_reward is not None and reward >= self._job.target_reward

    def score(self, model: Model, episodes: int) -> float:
        return fmean(self._play(model, episodes))

    def close(self) -> None:
        self._evaluator.close()

    def _screen(self, model: Model, bar: float) -> float:
        returns = self._play(model, 1)
        while len(returns) < SCREENING_EPISODES:
            if fmean(returns) < bar - _SCREENING_SLACK * abs(bar) / math.sqrt(len(returns)):
                break
            returns += self._play(model, len(returns))
        return fmean(returns)

    def _examine(self, model: Model, target: float) -> float:
        returns: list[float] = []
        while left := self._job.eval_episodes - len(returns):
            if returns and fmean(returns) + _STANDARD_ERRORS * _standard_error(returns) < target:
                break
            returns += self._play(model, min(left, _EPISODES_AT_ONCE))
        return fmean(returns)

    def _play(self, model: Model, episodes: int) -> list[float]:
        if returns := self._evaluator.play(model, episodes, next(self._seeds)):
            self.episodes += len(returns)
            return returns
        raise CancelledError


def _standard_error(returns: list[float]) -> float:
    return stdev(returns) / math.sqrt(len(returns))
