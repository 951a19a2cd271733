"""Refuses a run whose Redis does not answer, for launchers whose roles are all on this machine."""

from olaf_core.errors import InputError
from olaf_core.experiment import Experiment


def redis_urls(experiment: Experiment) -> dict[str, str]:
    """By the label of each job that uses one."""
    jobs = experiment.jobs
    return {job.label: job.buffer.url for job in jobs if job.generators and job.buffer.url}


def check_buffers(experiment: Experiment) -> None:
    for url in dict.fromkeys(redis_urls(experiment).values()):
        from olaf_workers.experience.buffer import why_no_answer

        if cause := why_no_answer(url):
            raise InputError(cause)
