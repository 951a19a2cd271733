"""Says so when a job stands still because its Redis is gone, which roles tell only their logs."""

import logging
from contextlib import suppress

from olaf.launch.buffers import redis_urls
from olaf.training.results import Progress
from olaf_core.errors import InputError, RunError
from olaf_core.experiment import Experiment

_PATIENCE_S = 5
log = logging.getLogger(__name__)


class OutageAlarm:
    """A callback. It asks only while steps stand still: perhaps only other nodes reach Redis."""

    def __init__(self, experiment: Experiment) -> None:
        self._urls = redis_urls(experiment)
        self._marks: dict[str, tuple[float, int]] = {}
        self._told_of: set[str] = set()

    def __call__(self, progress: Progress) -> None:
        for label, url in self._urls.items():
            job = progress.jobs[label]
            marked_s, steps = self._marks.setdefault(label, (progress.seconds, job.env_steps))
            is_overdue = progress.seconds - marked_s > _PATIENCE_S
            if job.env_steps != steps:
                self._told_of.discard(label)
            elif is_overdue and not job.is_done and label not in self._told_of:
                self._ask(label, url)
            if job.env_steps != steps or is_overdue:
                self._marks[label] = progress.seconds, job.env_steps

    def _ask(self, label: str, url: str) -> None:
        from olaf_workers.experience.buffer import why_no_answer

        with suppress(InputError, RunError):  # This host may lack the client or the password.
            if cause := why_no_answer(url):
                log.warning("%s is waiting: %s", label, cause)
                self._told_of.add(label)
