"""The learner of a worker that plays no env, and is handed trajectories."""

import numpy as np

from olaf_core.experiment import Job
from olaf_core.model import Model
from olaf_workers.learning import Lesson
from olaf_workers.learning.descent import Descent
from olaf_workers.learning.policy import Policy
from olaf_workers.learning.task.layout import read_layout
from olaf_workers.learning.threads import one_thread
from olaf_workers.offpolicy.correction import corrected_batch
from olaf_workers.trajectories import Trajectories


class OffPolicyLearner:
    def __init__(self, job: Job, seed: int, device: str = "cpu") -> None:
        self._ppo = job.ppo
        self.layout = read_layout(job)
        self._policy = Policy(job, self.layout, device)
        self._descent = Descent(job, self._policy.network, np.random.default_rng(seed))

    def learn(self, model: Model, played: Trajectories) -> Lesson:
        self._policy.load(model)
        with one_thread():
            loss, update = self._descent.descend(corrected_batch(played, self._policy, self._ppo))
        rollout, rewards = played.rollout, played.recent_rewards[~np.isnan(played.recent_rewards)]
        seen = rollout.observations[:-1].reshape(rollout.rewards.size, -1)
        return Lesson(
            update=update,
            plain=self._descent.plain,
            reward=float(rewards.mean()) if len(rewards) else None,
            env_steps=rollout.rewards.size,
            episodes=int(rollout.ended.sum()),
            moments=self._policy.normaliser.moments(seen, rollout.discounted_returns),
            loss=loss,
        )
