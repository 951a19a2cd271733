"""Says so when workers send but their server applies nothing, and where the segments stop."""

import logging

from olaf.training.results import JobProgress, Progress

_PATIENCE_S = 30
_SERVER_DROPS = ("stale", "corrupt", "duplicate", "outdated")
log = logging.getLogger(__name__)


class StallAlarm:
    """A callback."""

    def __init__(self) -> None:
        self._marks: dict[str, tuple[float, JobProgress]] = {}

    def __call__(self, progress: Progress) -> None:
        for label, job in progress.jobs.items():
            marked_s, marked = self._marks.setdefault(label, (progress.seconds, job))
            has_moved = job.counts.get("applied") != marked.counts.get("applied")
            is_overdue = progress.seconds - marked_s > _PATIENCE_S
            if is_overdue and not has_moved and job.env_steps > marked.env_steps:
                message = "%s: nothing has been applied for %d s; %s. Try `olaf doctor`"
                log.warning(message, label, _PATIENCE_S, _cause(job, marked))
            if has_moved or is_overdue:
                self._marks[label] = progress.seconds, job


def _cause(job: JobProgress, before: JobProgress) -> str:
    drops = {
        f"the switch counts segments as {name}": count - before.switch[name]
        for name, count in job.switch.items()
        if name.startswith("dropped_")
    } | {
        f"the server finds segments {name}": job.counts.get(name, 0) - before.counts.get(name, 0)
        for name in _SERVER_DROPS
    }
    likeliest = max(drops, key=drops.__getitem__)
    return likeliest if drops[likeliest] else "segments are lost on the way"
