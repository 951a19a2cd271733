"""Evaluates a job while it trains, keeps its best checkpoint, and says when the target is met."""

import itertools
import math
import time
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from threading import Event, Thread

from olaf_core.checkpoint import Checkpoint
from olaf_core.experiment import Job
from olaf_core.server_api import ServerClient, ServerUnreachableError
from olaf_workers.learning import evaluate

_SCREENING_EPISODES = 8
_REST_PER_WORK = 3  # Evaluation takes cores from the workers.
_MIN_REST_S = 0.1


class _Cancelled(Exception):  # noqa: N818
    pass


class Judge:
    """A few episodes screen each checkpoint; one that passes plays `eval_episodes` new ones."""

    def __init__(self, job: Job, server: ServerClient, best_path: Path, seed: int) -> None:
        self._job = job
        self._server = server
        self._best_path = best_path
        # Apart from the small seeds that people give `olaf eval`, which so stays a held-out test.
        self._seeds = itertools.count((seed + 1) << 32)
        self._best_reward = -math.inf
        self._stopping = Event()
        self._failure: Exception | None = None
        self._thread = Thread(target=self._keep_judging, name="olaf-judge", daemon=True)
        self.latest_reward: float | None = None
        self.reached_target = False

    def start(self) -> None:
        self._thread.start()

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(5)  # Its env may be hanging.

    def verdict(self) -> float:
        """The best checkpoint's full score, once the last one has had its chance too."""
        self.close()
        self._stopping = Event()
        if not self.reached_target:
            self._judge(self._server.checkpoint())
        if not self.reached_target:
            self._take(self._play(Checkpoint.load(self._best_path), self._job.eval_episodes))
        return self.latest_reward or 0.0

    def _keep_judging(self) -> None:
        try:
            if self._best_path.exists():
                self._best_reward = self._play(
                    Checkpoint.load(self._best_path), _SCREENING_EPISODES
                )
            rest_s, judged = 0.0, 0
            while not (self.reached_target or self._stopping.wait(max(rest_s, _MIN_REST_S))):
                with suppress(ServerUnreachableError):
                    started_s, checkpoint = time.thread_time(), self._server.checkpoint()
                    if checkpoint.version != judged:
                        self._judge(checkpoint)
                    rest_s = _REST_PER_WORK * (time.thread_time() - started_s)
                    judged = checkpoint.version
        except _Cancelled:
            return
        except Exception as error:
            self._failure = error

    def _judge(self, checkpoint: Checkpoint) -> None:
        reward = self._play(checkpoint, _SCREENING_EPISODES)
        if self._meets_target(reward):
            reward = self._play(checkpoint, self._job.eval_episodes)
        if reward >= self._best_reward or self._meets_target(reward):
            checkpoint.save(self._best_path)
            self._best_reward = reward
        self._take(reward)

    def _take(self, reward: float) -> None:
        self.latest_reward, self.reached_target = reward, self._meets_target(reward)

    def _meets_target(self, reward: float) -> bool:
        return self._job.target_reward is not None and reward >= self._job.target_reward

    def _play(self, checkpoint: Checkpoint, episodes: int) -> float:
        seed, cancelled = next(self._seeds), self._stopping.is_set
        if returns := evaluate(self._job, checkpoint.model, episodes, seed, cancelled=cancelled):
            return fmean(returns)
        raise _Cancelled
