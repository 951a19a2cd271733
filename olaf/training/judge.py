"""Evaluates a job while it trains, keeps its best checkpoint, and says when the target is met."""

import itertools
import math
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from threading import Event, Thread

from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import RunError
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
        self._concluding = Event()
        self._is_closed = False
        self._stepped_s: float | None = None  # None unless an env is being played.
        self._failure: Exception | None = None
        self._thread = Thread(target=self._run, name="olaf-judge", daemon=True)
        self.latest_reward: float | None = None
        self.reached_target = False
        self.has_concluded = False

    def start(self) -> None:
        self._thread.start()

    def check(self) -> None:
        if self._failure:
            raise self._failure
        stepped_s, frame = self._stepped_s, sys._current_frames().get(self._thread.ident or 0)
        if stepped_s and frame and time.monotonic() - stepped_s > self._job.hang_timeout / 1000:
            raise RunError(
                f"{self._job.env} hung in evaluation (a slow env needs a longer `hang_timeout`)\n"
                + "".join(traceback.format_stack(frame))
            )

    def conclude(self) -> None:
        """Once `has_concluded`, `latest_reward` is the best checkpoint's full score."""
        self._concluding.set()

    def close(self) -> None:
        self._is_closed = True
        self._concluding.set()
        if self._thread.is_alive():
            self._thread.join(2)  # Its env may be hanging.

    def _run(self) -> None:
        try:
            if self._best_path.exists():
                best = Checkpoint.load(self._best_path)
                self._best_reward = self._play(best, _SCREENING_EPISODES)
            self._keep_judging()
            self._concluding.wait()
            if not (self.reached_target or self._is_closed):
                self._judge(self._server.checkpoint())  # The last one has its chance too.
            if not (self.reached_target or self._is_closed):
                self._take(self._play(Checkpoint.load(self._best_path), self._job.eval_episodes))
            self.has_concluded = True
        except _Cancelled:
            return
        except Exception as error:
            self._failure = error

    def _keep_judging(self) -> None:
        rest_s, judged = 0.0, 0
        while not (self.reached_target or self._concluding.wait(max(rest_s, _MIN_REST_S))):
            with suppress(ServerUnreachableError):
                started_s, checkpoint = time.thread_time(), self._server.checkpoint()
                if checkpoint.version != judged:
                    self._judge(checkpoint)
                rest_s = _REST_PER_WORK * (time.thread_time() - started_s)
                judged = checkpoint.version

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
        seed, self._stepped_s = next(self._seeds), time.monotonic()
        returns = evaluate(self._job, checkpoint.model, episodes, seed, cancelled=self._on_step)
        self._stepped_s = None
        if not returns:
            raise _Cancelled
        return fmean(returns)

    def _on_step(self) -> bool:
        self._stepped_s = time.monotonic()
        return self._is_closed
