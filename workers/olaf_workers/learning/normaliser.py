"""Scales observations and rewards by the statistics that come with a model.

The statistics are those of each real-valued observation column, then of the discounted return.
"""

import numpy as np

from olaf_core.experiment import Job
from olaf_core.model import Floats, Model, Moments
from olaf_workers.learning.task.layout import Layout

LIMIT = 10.0
"""Scaled values are clipped to this size."""


class Normaliser:
    def __init__(self, job: Job, layout: Layout) -> None:
        self._columns = layout.observations.reals if job.model.normalise_observations else 0
        self._returns = int(job.ppo.normalise_rewards)
        self.statistics = self._columns + self._returns
        self.mean: Floats = np.zeros(self._columns, np.float32)
        self.scale: Floats = np.ones(self._columns, np.float32)
        self._reward_scale: Floats = np.ones(self._returns, np.float32)

    def load(self, model: Model) -> None:
        scales = (1 / np.sqrt(model.variance + 1e-8)).astype(np.float32)
        self.mean = model.mean[: self._columns]
        self.scale, self._reward_scale = scales[: self._columns], scales[self._columns :]

    def observations(self, rows: Floats) -> Floats:
        scaled = rows.copy()
        reals = (rows[:, : self._columns] - self.mean) * self.scale
        np.minimum(np.maximum(reals, -LIMIT), LIMIT, out=scaled[:, : self._columns])
        return scaled

    def rewards(self, rewards: Floats) -> Floats:
        """Scaled but not centred: a shift would change which episodes are worth ending."""
        return (rewards * self._reward_scale).clip(-LIMIT, LIMIT) if self._returns else rewards

    def moments(self, rows: Floats, discounted_returns: Floats) -> Moments:
        returns = discounted_returns.reshape(-1, 1)
        return Moments.of(np.hstack([rows[:, : self._columns], returns[:, : self._returns]]))
