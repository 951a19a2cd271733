"""Lock-step generation: a process for each env, a wait for the slowest, and then learning.

The learner is OLAF's, and has the weights in its own process, so it pays for no network.
"""

import multiprocessing
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode

from olaf_core.experiment import Job
from olaf_workers.generating.player import Player
from olaf_workers.generating.sources import Version
from olaf_workers.learning import initial_model
from olaf_workers.learning.advantages import make_batch
from olaf_workers.learning.descent import Descent
from olaf_workers.learning.policy import Policy
from olaf_workers.learning.rollout import Rollout
from olaf_workers.learning.task.layout import read_layout
from olaf_workers.learning.task.making import make_env
from olaf_workers.offpolicy.learner import OffPolicyLearner
from olaf_workers.trajectories import Trajectories

RATE = 0.01
FORK = multiprocessing.get_context("fork")


def by_step(job: Job, seconds: float) -> float:
    """Samples per second when all envs meet at every step, as in a vector env."""
    model, rng, count = initial_model(job, 0), np.random.default_rng(0), job.generators
    policy, steps = Policy(job, read_layout(job)), job.ppo.steps
    descent = Descent(job, policy.network, rng)
    makers = [partial(make_env, job)] * count
    with closing(AsyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP)) as envs:
        first, _ = envs.reset(seed=0)
        seen = np.tile(first, (steps + 1, 1, 1))
        actions = np.zeros((steps, count, 1), np.float32)
        rewards, ended = np.zeros((steps, count), np.float32), np.zeros((steps, count), bool)

        def update():
            policy.load(model)
            noise = policy.distribution.noise(rng, (steps, count), model.weights)
            act, seen[0] = policy.acting(seen, noise, actions), seen[-1]
            for step in range(steps):
                act(step)
                outcome = envs.step(actions[step, :, 0].astype(int))
                seen[step + 1], rewards[step], terminated, truncated, _ = outcome
                ended[step] = terminated | truncated
            rollout = Rollout(seen, actions, rewards, rewards, ended)
            model.weights[:] -= RATE * descent.descend(make_batch(rollout, policy, job.ppo))[1]
            return rewards.size

        return _rate(update, seconds)


def by_rollout(job: Job, seconds: float) -> float:
    """Samples per second when each env has a policy of its own, and all meet once a rollout."""
    model, learner = initial_model(job, 0), OffPolicyLearner(job, 0)
    pipes = [FORK.Pipe() for _ in range(job.generators)]
    players = [
        FORK.Process(target=_play_when_asked, args=(job, seed, theirs), daemon=True)
        for seed, (_, theirs) in enumerate(pipes)
    ]

    def update():
        nonlocal model
        for ours, _ in pipes:
            ours.send(Version(0, 0, model))
        played = Trajectories.joined([Trajectories.of(ours.recv()) for ours, _ in pipes])
        model = replace(model, weights=model.weights - RATE * learner.learn(model, played).update)
        return played.rollout.rewards.size

    for player in players:
        player.start()
    try:
        return _rate(update, seconds)
    finally:
        for player in players:
            player.kill()


def _play_when_asked(job, seed, pipe):
    player = Player(job, seed, 0)
    while True:
        pipe.send(player.play(pipe.recv()))


def _rate(update, seconds):
    update()  # The first also starts the envs.
    began_s, samples = time.monotonic(), 0
    while time.monotonic() - began_s < seconds:
        samples += update()
    return samples / (time.monotonic() - began_s)
