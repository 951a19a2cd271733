"""Passes on what servers say has gone wrong: workers shut out, and checkpoints not written."""

import logging

from olaf.training.results import JobProgress, Progress
from olaf_core.errors import RunError

_PATIENCE_S = 60
log = logging.getLogger(__name__)


class FaultAlarm:
    """A callback. It ends a run whose workers have all been shut out, if no other comes."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._deserted_s: dict[str, float] = {}

    def __call__(self, progress: Progress) -> None:
        faults = [f"{label}: {f}" for label, job in progress.jobs.items() for f in _faults(job)]
        for fault in faults:
            if fault not in self._said:
                log.warning("%s", fault)
        self._said = set(faults)
        for label, job in progress.jobs.items():
            if not _is_deserted(job):
                self._deserted_s.pop(label, None)
            elif (
                progress.seconds - self._deserted_s.setdefault(label, progress.seconds)
                > _PATIENCE_S
            ):
                raise RunError(f"{label}: all its workers are shut out; check the env's values")


def _faults(job: JobProgress) -> list[str]:
    faults = [
        f"{f'worker {worker.number}' if worker.number else 'a worker'} of cluster {worker.cluster} "
        f"at {worker.address} is shut out for sending {worker.reason}"
        for worker in job.shut_out
    ]
    if job.checkpoint_fault:
        faults.append(f"{job.checkpoint_fault}; the last complete checkpoint stays")
    return faults


def _is_deserted(job: JobProgress) -> bool:
    is_any_ours = any(worker.number for worker in job.shut_out)
    return is_any_ours and not job.is_done and all(worker.has_left for worker in job.workers)
