"""Evaluates a job while it trains, keeps its best checkpoint, and says when the target is met."""

import math
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from olaf.training.referee import SCREENING_EPISODES, CancelledError, Referee
from olaf_core.checkpoint import Checkpoint
from olaf_core.errors import RunError
from olaf_core.experiment import Job
from olaf_core.files import remove_drafts
from olaf_core.server_api import ServerClient, ServerUnreachableError

_REST_PER_WORK = 3  # Evaluation takes cores from the workers.
_REST_PER_AGE = 0.1  # But a short run would feel the wait more than the work.
_MIN_REST_S = 0.02
_RANK_EVERY_S = 5.0


class Judge:
    """Puts a live server's checkpoints before the referee, on a thread of its own."""

    def __init__(self, job: Job, server: ServerClient, best_path: Path, seed: int) -> None:
        self._job = job
        self._server = server
        self._best_path = best_path
        self._referee = Referee(job, seed, cancelled=self._on_step)
        self._best_reward = -math.inf
        self._rank_at_s = time.monotonic() + _RANK_EVERY_S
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
            self._recall_best()
            self._keep_judging()
            self._concluding.wait()
            if not (self.reached_target or self._is_closed):
                self._rank(self._last_checkpoint())  # The last one has its chance too.
            if not (self.reached_target or self._is_closed):
                self._score_best()
            self.has_concluded = True
        except CancelledError:
            return
        except Exception as error:
            self._failure = error
        finally:
            self._stepped_s = None
            self._referee.close()

    def _recall_best(self) -> None:
        """That of an earlier judge, which may have met the target with no later one to come."""
        remove_drafts(self._best_path)
        if self._best_path.exists():
            model = Checkpoint.load(self._best_path).model
            with self._playing():
                self._best_reward = self._referee.assess(model, to_beat=-math.inf)
            self._take(self._best_reward)

    def _keep_judging(self) -> None:
        rest_s, judged, born_s = 0.0, 0, time.monotonic()
        while not (self.reached_target or self._concluding.wait(max(rest_s, _MIN_REST_S))):
            with suppress(ServerUnreachableError):
                started_s, checkpoint = time.thread_time(), self._server.checkpoint()
                if checkpoint.version != judged:
                    self._judge(checkpoint)
                work_s, age_s = time.thread_time() - started_s, time.monotonic() - born_s
                rest_s = min(_REST_PER_WORK * work_s, _REST_PER_AGE * age_s)
                judged = checkpoint.version

    def _last_checkpoint(self) -> Checkpoint:
        """A server that was killed is waited for: the run restarts it, or else ends."""
        while not self._is_closed:
            with suppress(ServerUnreachableError):
                return self._server.checkpoint()
            time.sleep(_MIN_REST_S)
        raise CancelledError

    def _judge(self, checkpoint: Checkpoint) -> None:
        """Mostly against the target alone, since a model far from it fails in one episode."""
        if time.monotonic() < self._rank_at_s:
            self._assess(checkpoint, to_beat=math.inf)
        else:
            self._rank(checkpoint)

    def _rank(self, checkpoint: Checkpoint) -> None:
        self._assess(checkpoint, to_beat=self._best_reward)
        self._rank_at_s = time.monotonic() + _RANK_EVERY_S

    def _assess(self, checkpoint: Checkpoint, to_beat: float) -> None:
        played = self._referee.episodes
        with self._playing():
            reward = self._referee.assess(checkpoint.model, to_beat)
        is_screened = self._referee.episodes - played >= SCREENING_EPISODES
        if (is_screened and reward >= self._best_reward) or self._referee.passes(reward):
            checkpoint.save(self._best_path)
            self._best_reward = reward
        self._take(reward)

    def _take(self, reward: float) -> None:
        self.latest_reward, self.reached_target = reward, self._referee.passes(reward)

    def _score_best(self) -> None:
        model = Checkpoint.load(self._best_path).model
        with self._playing():
            self._take(self._referee.score(model, self._job.eval_episodes))

    @contextmanager
    def _playing(self) -> Iterator[None]:
        self._stepped_s = time.monotonic()
        yield
        self._stepped_s = None

    def _on_step(self) -> bool:
        self._stepped_s = time.monotonic()
        return self._is_closed
