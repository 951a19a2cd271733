"""The learner: given a model, it collects one rollout and says how the model should change."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from olaf_core.experiment import Job
from olaf_core.model import Floats, Model, Moments
from olaf_workers.learning.advantages import make_batch
from olaf_workers.learning.descent import Descent
from olaf_workers.learning.policy import Policy
from olaf_workers.learning.rollout import Collector
from olaf_workers.learning.threads import one_thread


@dataclass(frozen=True)
class Lesson:
    """What one rollout taught."""

    update: Floats
    """A finite descent direction, for the server to subtract."""
    plain: bool
    """Whether `update` is one gradient, which the same worker's next makes obsolete."""
    reward: float | None
    """The mean return of recent episodes, or None until one has ended."""
    env_steps: int
    episodes: int
    """How many ended in this rollout."""
    moments: Moments
    """Of this rollout alone."""
    loss: float


class Learner(Protocol):
    def learn(self, model: Model) -> Lesson:
        """Raises RunError, caused by their own exception, if the env or the model fails."""

    def close(self) -> None: ...


def make_learner(job: Job, seed: int, device: str = "cpu") -> Learner:
    return PpoLearner(job, np.random.default_rng(seed), device)


class PpoLearner:
    def __init__(self, job: Job, rng: np.random.Generator, device: str = "cpu") -> None:
        self._job = job
        self._collector = Collector(job, rng)
        self._policy = Policy(job, self._collector.layout, device)
        self._descent = Descent(job, self._policy.network, rng)

    def learn(self, model: Model) -> Lesson:
        self._policy.load(model)
        with one_thread():
            rollout = self._collector.collect(self._policy)
            loss, update = self._descent.descend(make_batch(rollout, self._policy, self._job.ppo))
        seen = rollout.observations[:-1].reshape(rollout.rewards.size, -1)
        return Lesson(
            update=update,
            plain=self._descent.plain,
            reward=self._collector.recent_reward,
            env_steps=rollout.rewards.size,
            episodes=int(rollout.ended.sum()),
            moments=self._policy.normaliser.moments(seen, rollout.discounted_returns),
            loss=loss,
        )

    def close(self) -> None:
        self._collector.close()
