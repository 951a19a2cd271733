"""The judge's metrics and health."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack

from prometheus_client.core import Metric

from olaf.launch.launcher import Roles
from olaf.monitoring.families import JOB, Families
from olaf.monitoring.roles import endpoint
from olaf.stored.run_folder import RunFolder
from olaf.training.results import Progress
from olaf_core import health

_STUCK_S = 300  # A scheduler may take minutes to place or stop a role.
_UNHEARD_S = 10


class JudgeFigures:
    """A run's callback, which also stands between it and its roles to see that its loop turns."""

    _roles: Roles

    def __init__(self) -> None:
        self._progress: Progress | None = None
        self._heard_s = -math.inf
        self._turned_s = math.inf

    def serve(self, address: str, folder: RunFolder, stack: ExitStack) -> None:
        stack.enter_context(endpoint(address, "judge", self._collect, folder.path, "judge"))
        stack.enter_context(health.alive_if(self._turns, "the judge is stuck"))
        stack.enter_context(health.ready_if(self._hears, "a server or a switch does not answer"))

    def between(self, roles: Roles) -> Roles:
        self._roles = roles
        return self

    def rest(self) -> None:
        """The run is over, so nothing is expected of the judge."""
        self._heard_s = self._turned_s = math.inf

    def __call__(self, progress: Progress) -> None:
        is_over = all(job.is_done for job in progress.jobs.values())  # No further one will come.
        self._progress, self._heard_s = progress, math.inf if is_over else time.monotonic()

    def check(self) -> None:
        self._turned_s = time.monotonic()
        self._roles.check()

    def stop_workers(self, job: int) -> None:
        self._roles.stop_workers(job)

    def _turns(self) -> bool:
        return time.monotonic() - self._turned_s < _STUCK_S

    def _hears(self) -> bool:
        return time.monotonic() - self._heard_s < _UNHEARD_S

    def _collect(self) -> Iterator[Metric]:
        for label, job in self._progress.jobs.items() if self._progress else ():
            gauge = Families({JOB: label}).gauge
            yield gauge("eval_reward", "The mean of the latest evaluation.", job.eval_reward)
            yield gauge("target_reward", "The evaluation that ends the job.", job.target_reward)
