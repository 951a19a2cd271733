"""Judges a job whose env only its workers know: by the rewards that they report."""

from contextlib import suppress

from olaf_core.experiment import Job
from olaf_core.server_api import ServerClient, ServerUnreachableError


class ReportedRewards:
    """Stands where a `Judge` would. It plays nothing, and so keeps no best checkpoint."""

    def __init__(self, job: Job, server: ServerClient) -> None:
        self._target = job.target_reward
        self._server = server
        self.latest_reward: float | None = None
        self.reached_target = False
        self.has_concluded = False

    def start(self) -> None:
        pass

    def check(self) -> None:
        if not (self.reached_target or self.has_concluded):
            with suppress(ServerUnreachableError):
                self._take(self._server.status().reward)

    def close(self) -> None:
        pass

    def conclude(self) -> None:
        self.has_concluded = True

    def _take(self, reward: float | None) -> None:
        if reward is not None:
            self.latest_reward = reward
            self.reached_target = self._target is not None and reward >= self._target
