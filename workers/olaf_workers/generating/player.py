"""Plays a generator's envs with one version of the model, into a bundle for the buffer."""

import math
from collections.abc import Callable

import numpy as np

from olaf_core.clock import now_us
from olaf_core.experiment import Job
from olaf_core.wire.serial import wrap
from olaf_workers.experience import Bundle
from olaf_workers.generating.sources import Version
from olaf_workers.learning.policy import Policy
from olaf_workers.learning.rollout import Collector
from olaf_workers.learning.threads import one_thread
from olaf_workers.trajectories import Trajectories

PLAY_US = 5000
"""A quick env plays on for so long, or a call to the buffer would cost as much as its rollout."""


class Player:
    def __init__(self, job: Job, seed: int, number: int, clock: Callable[[], int] = now_us) -> None:
        self._number = number
        self._clock = clock
        self._collector = Collector(job, np.random.default_rng(seed))
        self._policy = Policy(job, self._collector.layout)
        self._loaded: Version | None = None
        most = min(job.generation.batch_steps // job.ppo.steps, job.buffer.capacity)
        self._most_rollouts = max(most // job.ppo.envs, 1)

    def play(self, version: Version) -> Bundle:
        if version is not self._loaded:
            self._policy.load(version.model)
            self._loaded = version
        until_us = self._clock() + PLAY_US
        with one_thread():
            parts = [self._roll_out()]
            while len(parts) < self._most_rollouts and self._clock() < until_us:
                parts.append(self._roll_out())
        played = Trajectories.joined(parts)
        return Bundle(
            arrays=played.arrays(self._collector.layout),
            trajectories=len(played.ended_us),
            steps=played.rollout.rewards.size,
            version=wrap(version.number),
            server_epoch=version.server_epoch,
            ended_us=int(played.ended_us.max()),
            generator=self._number,
        )

    def close(self) -> None:
        self._collector.close()

    def _roll_out(self) -> Trajectories:
        policy, rollout = self._policy, self._collector.collect(self._policy)
        ended_us, reward = self._clock(), self._collector.recent_reward
        steps, envs = rollout.rewards.shape
        seen = policy.normaliser.observations(rollout.observations[:-1].reshape(steps * envs, -1))
        log_probabilities = policy.distribution.log_probability(
            policy.network.outputs(seen),
            policy.distribution.log_std(policy.network.weights),
            rollout.actions.reshape(steps * envs, -1),
        )
        return Trajectories(
            rollout,
            log_probabilities.reshape(steps, envs),
            ended_us=np.full(envs, ended_us, np.int64),
            recent_rewards=np.full(envs, math.nan if reward is None else reward),
        )
