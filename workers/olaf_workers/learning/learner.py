"""The learner: given a model, it collects one rollout and says how the model should change."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from olaf_core.errors import RunError
from olaf_core.experiment import Job
from olaf_core.model import Floats, Model, Moments
from olaf_workers.learning.advantages import make_batch
from olaf_workers.learning.descent import LocalSteps, PlainGradient
from olaf_workers.learning.network import Batch
from olaf_workers.learning.policy import Policy
from olaf_workers.learning.rollout import Collector
from olaf_workers.learning.threads import one_thread

MAX_FAILURES_IN_A_ROW = 5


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


def make_learner(job: Job, seed: int) -> Learner:
    return PpoLearner(job, np.random.default_rng(seed))


class PpoLearner:
    def __init__(self, job: Job, rng: np.random.Generator) -> None:
        self._job = job
        self._collector = Collector(job, rng)
        self._policy = Policy(job, self._collector.layout)
        network, ppo = self._policy.network, job.ppo
        self._descent = (
            LocalSteps(network, ppo, rng) if ppo.local_steps else PlainGradient(network, ppo)
        )
        self._failures_in_a_row = 0

    def learn(self, model: Model) -> Lesson:
        self._policy.load(model)
        with one_thread():
            rollout = self._collector.collect(self._policy)
            loss, update = self._descend(make_batch(rollout, self._policy, self._job.ppo))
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

    def _descend(self, batch: Batch) -> tuple[float, Floats]:
        """An overflow costs only its rollout, but a model that always overflows ends the run."""
        try:
            loss, update = self._descent.loss_and_update(batch)
        except FloatingPointError as error:
            self._failures_in_a_row += 1
            if self._failures_in_a_row < MAX_FAILURES_IN_A_ROW:
                return 0.0, np.zeros_like(self._policy.network.weights)
            raise RunError(
                f"job '{self._job.label}' got no finite gradient from {MAX_FAILURES_IN_A_ROW} "
                f"rollouts in a row, the last giving {error}; check the model and the rewards' size"
            ) from None
        self._failures_in_a_row = 0
        return loss, update
