"""What generators hand to workers: trajectories side by side, and their arrays in the buffer."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from olaf_core.model import Floats
from olaf_workers.experience import Bundle
from olaf_workers.learning.rollout import Rollout
from olaf_workers.learning.task.layout import Layout

_BY_STEP = ("actions", "rewards", "discounted_returns", "ended")


@dataclass(frozen=True)
class Trajectories:
    """A trajectory is `ppo.steps` steps of one env, and so one column of the rollout."""

    rollout: Rollout
    log_probabilities: Floats
    """Of each action, under the policy that took it."""
    ended_us: NDArray[np.int64]
    """When each one's last step was played, on this host's clock."""
    recent_rewards: NDArray[np.float64]
    """For each, the mean return of its generator's recent episodes, or NaN before the first."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        rollouts = [part.rollout for part in parts]
        firsts = accumulate((len(part.ended_us) for part in parts), initial=0)
        cut_short = {
            (step, first + column): row
            for rollout, first in zip(rollouts, firsts, strict=False)
            for (step, column), row in rollout.cut_short.items()
        }
        by_step = {
            name: np.concatenate([getattr(rollout, name) for rollout in rollouts], axis=1)
            for name in ("observations", *_BY_STEP)
        }
        return cls(
            Rollout(**by_step, cut_short=cut_short),
            np.concatenate([part.log_probabilities for part in parts], axis=1),
            np.concatenate([part.ended_us for part in parts]),
            np.concatenate([part.recent_rewards for part in parts]),
        )

    def arrays(self, layout: Layout) -> dict[str, NDArray[Any]]:
        """Pixels travel as bytes, and times as how long before the bundle's, which is converted."""
        rollout, features = self.rollout, layout.observations.features
        last_seen = np.array(list(rollout.cut_short.values()), np.float32)
        return {
            "features": rollout.observations[..., :features],
            "pixels": rollout.observations[..., features:].astype(np.uint8),
            **{name: getattr(rollout, name) for name in _BY_STEP},
            "cut_short_at": np.array(list(rollout.cut_short), np.int64).reshape(-1, 2),
            "cut_short_observations": last_seen.reshape(-1, layout.observations.width),
            "log_probabilities": self.log_probabilities,
            "ended_before_us": self.ended_us.max() - self.ended_us,
            "recent_rewards": self.recent_rewards,
        }

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        arrays = bundle.arrays
        observations = np.concatenate([arrays["features"], arrays["pixels"]], 2, dtype=np.float32)
        places = [(step, column) for step, column in arrays["cut_short_at"].tolist()]
        rollout = Rollout(
            observations,
            **{name: arrays[name].copy() for name in _BY_STEP},  # torch takes no read-only array.
            cut_short=dict(zip(places, arrays["cut_short_observations"], strict=True)),
        )
        ended_us = bundle.ended_us - arrays["ended_before_us"]
        return cls(rollout, arrays["log_probabilities"], ended_us, arrays["recent_rewards"])
