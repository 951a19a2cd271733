"""Trains an agent of Stable-Baselines3 while a second process puts it before OLAF's referee."""

import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback

from olaf.training.referee import Referee
from olaf_core.experiment import Job
from olaf_core.model import Floats, Model

_FORK = multiprocessing.get_context("fork")
_POLL_S = 0.002


class Player:
    """An agent's weights and statistics, read and written as a `Model`, and its own `predict`."""

    def __init__(self, agent: PPO) -> None:
        self._policy = agent.policy
        self._scaler = agent.get_vec_normalize_env()
        self._statistics = getattr(self._scaler, "obs_rms", None)

    def model(self) -> Model:
        seen = self._statistics
        mean, variance = (seen.mean, seen.var) if seen else (np.empty(0), np.empty(0))
        return Model(self._policy.parameters_to_vector(), mean, variance)

    def load(self, model: Model) -> None:
        self._policy.load_from_vector(model.weights.astype(np.float32))
        if self._statistics:
            self._statistics.mean, self._statistics.var = model.mean, model.variance

    def acting(self, observations: Floats, _: Floats, actions: Floats) -> Callable[[int], None]:
        def act(step: int) -> None:
            seen = observations[step]
            seen = self._scaler.normalize_obs(seen) if self._scaler else seen
            actions[step, :, 0] = self._policy.predict(seen, deterministic=True)[0]

        return act


class Noticeboard(BaseCallback):
    """Shared memory that holds the newest model, so that training never waits for the judge."""

    def __init__(self, player: Player) -> None:
        super().__init__()
        self.is_wanted: Callable[[], bool] = lambda: True
        self._player = player
        self._shape = player.model().shape
        self._shared = _FORK.Array("d", 2 + self._shape.parameters + 2 * self._shape.statistics)
        self._values = np.frombuffer(self._shared.get_obj())

    def newest(self) -> tuple[int, float, Model]:
        """With the env steps behind it, and the time at which it was made."""
        with self._shared.get_lock():
            values = self._values.copy()
        weights, statistics = np.split(values[2:], [self._shape.parameters])
        return int(values[0]), values[1], Model(weights, *np.split(statistics, 2))

    def _on_rollout_start(self) -> None:
        model, stamp = self._player.model(), (self.num_timesteps, time.time())
        with self._shared.get_lock():
            self._values[:] = np.concatenate([stamp, model.weights, model.mean, model.variance])
        say(steps=stamp[0], at_s=stamp[1])

    def _on_step(self) -> bool:
        return self.is_wanted()


def judge(referee: Referee, board: Noticeboard, is_over: Callable[[], bool]) -> None:
    """It has a core to itself, so unlike OLAF's it never rests."""
    judged = 0
    while True:
        was_over, (steps, made_s, model) = is_over(), board.newest()
        if steps == judged:
            if was_over:
                return
            time.sleep(_POLL_S)
        elif referee.passes(reward := referee.assess(model)):
            say(passed=reward, steps=steps, made_s=made_s, at_s=time.time())
            return
        judged = steps


def say(**figures: float) -> None:
    os.write(sys.stdout.fileno(), json.dumps(figures).encode() + b"\n")


def train(agent: PPO, timesteps: int, job: Job, threads: int) -> None:
    """The judge keeps the one torch thread that this process has had so far."""
    player, over = Player(agent), _FORK.Event()
    board, referee = Noticeboard(player), Referee(job, agent.seed, player=player)
    judging = _FORK.Process(target=judge, args=(referee, board, over.is_set), daemon=True)
    judging.start()
    board.is_wanted = judging.is_alive
    torch.set_num_threads(threads)
    agent.learn(timesteps, board)
    over.set()
    judging.join()
    if judging.exitcode:
        sys.exit("the judge failed")
